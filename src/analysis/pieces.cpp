#include "analysis/pieces.hpp"

#include <span>

#include "analysis/advice.hpp"
#include "analysis/call_sites.hpp"
#include "analysis/drift.hpp"
#include "analysis/join_windows.hpp"
#include "analysis/judge.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "trace/slicer.hpp"

namespace gpuwhy {
namespace {

constexpr std::size_t kMostThreads = 4;
// Within this time of the start, a window with no steps is taken for start-up.
constexpr Nanos kLongestStartUp = 120 * kSecond;

struct Piece : Interval {
  bool joins_before = false;  // its start is a cut of ours, to be kept as it is
  bool joins_after = false;
  bool from_start = false;
  Nanos stands_for = 0;  // for a window of a sampled job, the time until the next
};

// Cuts fall where steps start, if the trace marks them.
std::vector<Piece> cut_evenly(const Trace& trace, const std::optional<Interval>& asked,
                              Index size) {
  std::vector<Nanos> marks;
  Interval all = asked.value_or(trace.span);
  for (const Range& range : trace.ranges) {
    if (!trace.names[range.name].starts_with(kStepMarker) || !all.holds(range.start)) continue;
    marks.push_back(range.start);
  }
  if (!asked && !marks.empty()) all.start = marks.front();
  std::vector<Piece> pieces{{all, asked.has_value(), asked.has_value(),
                             trace.covers_start && all.start == trace.span.start}};
  for (Index next = size; next < size_of(trace.operations) - size / 2; next += size) {
    Nanos cut = trace.operations[next].start;
    if (!marks.empty()) {
      const auto mark = std::ranges::lower_bound(marks, cut);
      if (marks.end() - mark < 2) break;
      cut = *mark;
    }
    if (cut <= pieces.back().start || cut >= all.end) continue;
    pieces.back().end = cut;
    pieces.back().joins_after = true;
    pieces.push_back({{cut, all.end}, true, asked.has_value()});
  }
  return pieces;
}

Index busiest_process(const Trace& trace) {
  std::vector<Index> counts(trace.process_count);
  for (const Operation& operation : trace.operations) ++counts[trace.process_of(operation)];
  return static_cast<Index>(std::ranges::max_element(counts) - counts.begin());
}

// Work launched before tracing began is unseen, and work unfinished when it ended may be.
Interval seen_whole(const Trace& trace, const Excerpt& excerpt, Nanos longest_lead) {
  const Nanos blind = std::max(100 * kMillisecond, 2 * longest_lead);
  const auto& operations = trace.operations;
  const auto first = std::ranges::lower_bound(operations, excerpt.start, {}, &Operation::start);
  const auto last = std::ranges::lower_bound(operations, excerpt.end, {}, &Operation::start);
  if (first == last) return {std::min(excerpt.start + blind, excerpt.end), excerpt.end};
  const Nanos work_end = std::prev(last)->end;
  const bool ends_with_work = excerpt.to_exit || excerpt.end - work_end < blind;
  return {excerpt.from_start ? excerpt.start : std::min(first->start, excerpt.start + blind),
          ends_with_work ? std::min(work_end, excerpt.end) : excerpt.end};
}

// Such a window would pass for one in which the GPU got no work.
bool lost_its_kernels(const Trace& trace, const Excerpt& excerpt) {
  constexpr std::int64_t kTooManyForChance = 10;
  const auto within = [&](const auto& events, auto start) {
    return std::span(std::ranges::lower_bound(events, excerpt.start, {}, start),
                     std::ranges::lower_bound(events, excerpt.end, {}, start));
  };
  return within(trace.operations, &Operation::start).empty() &&
         std::ranges::count_if(within(trace.calls, &Call::start), [&](const Call& call) {
           return call.kind == CallKind::launch && call.result == 0 &&
                  call.start < excerpt.end - 100 * kMillisecond;
         }) >= kTooManyForChance;
}

std::vector<Piece> traced_windows(const Trace& trace, const Slicer& slicer,
                                  const std::optional<Interval>& asked) {
  const Index process = busiest_process(trace);
  std::vector<Excerpt> excerpts = *trace.excerpts;
  std::erase_if(excerpts, [&](const Excerpt& excerpt) {
    return excerpt.process != process || lost_its_kernels(trace, excerpt);
  });
  std::ranges::sort(excerpts, {}, &Excerpt::start);
  const Interval limits = asked.value_or(trace.span);
  std::vector<Piece> pieces;
  for (std::size_t i = 0; i < excerpts.size(); ++i) {
    const Interval seen = seen_whole(trace, excerpts[i], slicer.longest_lead());
    if (seen.overlap(limits) == 0) continue;
    const Nanos next = i + 1 < excerpts.size() ? excerpts[i + 1].start : trace.span.end;
    pieces.push_back({{std::max(seen.start, limits.start), std::min(seen.end, limits.end)},
                      false,
                      false,
                      excerpts[i].from_start && seen.start >= limits.start,
                      std::max(seen.overlap(limits), limits.overlap({excerpts[i].start, next}))});
  }
  return pieces;
}

// Between times of work, a time with no kernel is the host's.
void blame_idle_piece(const Trace& piece, Report& report) {
  constexpr double kGone = 1e9;
  const Stacks stacks(piece);
  Breakdown seen;
  stacks.during(stacks.busiest_thread(), report.window, [&](const Sample& sample, Nanos weight) {
    seen[stacks.cause_of(sample)] += static_cast<double>(weight);
  });
  report.cause = Cause::host;
  for (const Cause cause : {Cause::input, Cause::collective}) {
    if (seen[cause] > seen[report.cause]) report.cause = cause;
  }
  report.breakdown = {};
  report.breakdown[report.cause] = static_cast<double>(report.window.duration());
  for (Location& location : report.locations) location.cause = report.cause;
  report.fixes = {{report.cause, {kGone, 2, kGone}, kGone}};
  report.what_if.insert(report.what_if.begin(),
                        advise_on_idle_time(report.fixes[0], piece.framework));
}

Report judge_piece(const Slicer& slicer, const Piece& piece, AnalysisOptions options) {
  Trace part = slicer.of_time(piece);
  part.covers_start = piece.from_start;
  options.from = options.to = std::nullopt;
  options.is_piece = true;
  Report report = judge_window(part, options, [&](const Model& model) {
    if (piece.stands_for > 0) return excerpt_window(model);
    Window window = choose_window(model);
    if (piece.joins_before) window.start = piece.start;
    if (piece.joins_before) window.startup_until = 0;
    if (piece.joins_after) window.end = piece.end;
    return window;
  });
  if (!report.is_judged()) blame_idle_piece(part, report);
  if (!options.keep_stalls) report.stalls = std::vector<Stall>();
  return report;
}

// Leaves start-up and shutdown out of a sampled job.
void choose_counted(std::vector<WeightedWindow>& windows) {
  const auto has_steps = [](const WeightedWindow& one) {
    return one.report.window.steps.has_value();
  };
  const bool any_steps = std::ranges::any_of(windows, has_steps);
  for (WeightedWindow& one : windows) {
    const bool starting = any_steps && !has_steps(one) && one.report.window.start < kLongestStartUp;
    if (!starting && !one.report.kernels.empty()) break;
    one.stands_for = 0;
    one.report.cause = Cause::startup;
  }
  // A long stop at the end is a finding; one window of it is the program closing down.
  if (windows.size() > 1 && windows.back().report.kernels.empty()) windows.back().stands_for = 0;
}

}  // namespace

Report analyse_in_pieces(const Trace& trace, const AnalysisOptions& options) {
  const bool is_sampled =
      trace.excerpts && std::ranges::any_of(trace.operations, &Operation::is_kernel);
  if (!is_sampled && size_of(trace.operations) <= options.largest_whole) {
    Report report = judge_window(trace, options, choose_window);
    if (!options.keep_stalls) report.stalls = std::vector<Stall>();
    return report;
  }
  const auto asked = asked_window(trace, options);
  const Slicer slicer(trace);
  const std::vector<Piece> pieces =
      is_sampled ? traced_windows(trace, slicer, asked)
                 : cut_evenly(trace, asked, std::max(1, options.largest_whole / 4));
  std::vector<WeightedWindow> windows(pieces.size());
  in_parallel(pieces.size(), kMostThreads, [&](std::size_t i) {
    windows[i].report = judge_piece(slicer, pieces[i], options);
    windows[i].stands_for = static_cast<double>(is_sampled ? pieces[i].stands_for
                                                           : windows[i].report.window.duration());
  });
  if (std::ranges::all_of(windows, [](const auto& one) { return one.report.kernels.empty(); })) {
    if (!is_sampled)
      return judge_window(slicer.of_time(asked.value_or(pieces.front())), options, choose_window);
    if (!asked) return judge_window(trace, options, {});
    throw UserError(
        "no kernel was traced between --from and --to. Leave them out to see the windows.");
  }
  if (is_sampled) choose_counted(windows);

  Report whole;
  const Stacks stacks(trace);
  describe_whole_file(trace, stacks, stacks_of_calls(trace, stacks), whole);
  join_windows(std::move(windows), whole);
  whole.drift = find_drift(whole.windows);
  if (whole.windows.size() == 1) whole.windows.clear();
  const auto is_lost = [&](const Excerpt& excerpt) { return lost_its_kernels(trace, excerpt); };
  if (const auto lost = is_sampled ? std::ranges::count_if(*trace.excerpts, is_lost) : 0) {
    whole.warnings.push_back("Left out: " + count_of(lost, "window") +
                             " in which kernels were launched but none was recorded.");
  }
  return whole;
}

}  // namespace gpuwhy
