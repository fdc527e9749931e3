#include "profiler/analysis/phases/chunk_plan.hpp"

#include <span>

#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

using Boundary = Chunk::Boundary;

// Each chunk's result is kept until all are joined, so this bounds memory, and time too.
constexpr std::size_t kMostChunks = 1024;
constexpr Nanos kShortestBlindTime = 100 * kMillisecond;
// A longer time after the GPU's last work is more than the program shutting down.
constexpr Nanos kLongestShutdown = 2 * kSecond;

void cut_at(const std::vector<Nanos>& cuts, Chunk rest, std::vector<Chunk>& chunks) {
  for (const Nanos cut : cuts) {
    if (cut <= rest.start || cut >= rest.end) continue;
    chunks.push_back({{rest.start, cut}, rest.opens, Boundary::cut});
    rest.start = cut;
    rest.opens = Boundary::cut;
  }
  chunks.push_back(rest);
}

// Cuts fall where steps start, if the trace marks them.
std::vector<Chunk> cut_evenly(const Trace& trace, const Slicer& slicer,
                              const std::optional<Interval>& asked, Index size) {
  std::vector<Nanos> marks;
  Interval all = asked.value_or(trace.span);
  for (const Range& range : trace.ranges) {
    if (trace.names[range.name].starts_with(kStepMarker) && all.holds(range.start))
      marks.push_back(range.start);
  }
  if (!asked && !marks.empty()) all.start = marks.front();
  std::vector<Nanos> cuts = slicer.cuts(all, size);
  if (!marks.empty()) {
    for (Nanos& cut : cuts) {
      const auto mark = std::ranges::lower_bound(marks, cut);
      cut = marks.end() - mark < 2 ? all.end : *mark;
    }
  }
  const Boundary both = asked ? Boundary::cut : Boundary::program;
  std::vector<Chunk> chunks;
  cut_at(cuts, {all, both, both}, chunks);
  return chunks;
}

Index busiest_process(const Trace& trace) {
  std::vector<std::int64_t> counts(trace.process_count);
  for (const GpuActivity& activity : trace.activities) ++counts[trace.process_of(activity)];
  for (const GpuTotals& totals : trace.totals) {
    if (totals.process < trace.process_count) counts[totals.process] += totals.activities;
  }
  return static_cast<Index>(std::ranges::max_element(counts) - counts.begin());
}

std::vector<Chunk> traced_stretches(const Trace& trace, const Interval& limits) {
  if (!trace.traced_windows) {
    return {{limits, limits.start > trace.span.start ? Boundary::cut : Boundary::program,
             limits.end < trace.span.end ? Boundary::cut : Boundary::program}};
  }
  const Index process = busiest_process(trace);
  std::vector<TracedWindow> traced_windows = *trace.traced_windows;
  std::erase_if(traced_windows,
                [&](const TracedWindow& traced) { return traced.process != process; });
  std::ranges::sort(traced_windows, {}, &TracedWindow::start);
  // A damaged file may repeat a window, whose time must count once.
  Nanos covered = 0;
  for (TracedWindow& traced : traced_windows) {
    traced.start = std::max(traced.start, covered);
    covered = traced.end = std::max(traced.start, traced.end);
  }
  std::vector<Chunk> stretches;
  for (std::size_t i = 0; i < traced_windows.size(); ++i) {
    const TracedWindow& own = traced_windows[i];
    if (own.overlap(limits) == 0) continue;
    const Nanos next = i + 1 < traced_windows.size() ? traced_windows[i + 1].start : trace.span.end;
    stretches.push_back({{std::max(own.start, limits.start), std::min(own.end, limits.end)},
                         own.start < limits.start ? Boundary::cut
                         : own.from_start         ? Boundary::program
                                                  : Boundary::tracing,
                         own.end > limits.end ? Boundary::cut
                         : own.to_exit        ? Boundary::program
                                              : Boundary::tracing,
                         limits.overlap({own.end, next})});
  }
  return stretches;
}

std::vector<Chunk> without_gaps(const std::vector<Chunk>& stretches,
                                const std::vector<Uncaptured>& gaps) {
  std::vector<Chunk> windows;
  for (Chunk rest : stretches) {
    for (auto gap = std::ranges::upper_bound(gaps, rest.start, {}, &Uncaptured::end);
         gap != gaps.end() && gap->start < rest.end; ++gap) {
      if (gap->start > rest.start)
        windows.push_back({{rest.start, gap->start}, rest.opens, Boundary::capture});
      rest.start = gap->end;
      rest.opens = Boundary::capture;
    }
    if (rest.duration() > 0) windows.push_back(rest);
  }
  return windows;
}

// The end of the GPU's work, unless the program then goes on for long without it.
Nanos end_before_shutdown(const Trace& trace, const Slicer& slicer) {
  Interval work = slicer.gpu_work();
  for (const Uncaptured& gap : trace.uncaptured) {
    if (gap.activities > 0) work.end = std::max(work.end, gap.end);
  }
  const bool goes_on = trace.span.end - work.end > std::max(kLongestShutdown, 3 * work.duration());
  return goes_on ? trace.span.end : std::min(work.end, trace.span.end);
}

// Keeps evenly spaced chunks. Each also counts for the time of those dropped after it.
void thin_out(ChunkPlan& plan) {
  const std::size_t stride = (plan.chunks.size() + kMostChunks - 1) / kMostChunks;
  if (stride <= 1) return;
  std::vector<Chunk> kept;
  for (std::size_t i = 0; i < plan.chunks.size(); ++i) {
    const Chunk& chunk = plan.chunks[i];
    if (i % stride == 0) {
      kept.push_back(chunk);
    } else {
      kept.back().unseen_after += chunk.duration() + chunk.unseen_after;
    }
  }
  plan.chunks = std::move(kept);
  plan.is_broken = true;
}

}  // namespace

std::vector<Uncaptured> gaps_within(const Trace& trace, const Interval& limits) {
  std::vector<Uncaptured> sorted = trace.uncaptured;
  std::ranges::sort(sorted, {}, &Uncaptured::start);
  std::vector<Uncaptured> gaps;
  for (const Uncaptured& gap : sorted) {
    if (gap.overlap(limits) == 0) continue;
    const Interval within{std::max(gap.start, limits.start), std::min(gap.end, limits.end)};
    if (gaps.empty() || within.start > gaps.back().end) gaps.push_back({within});
    const double part =
        static_cast<double>(within.duration()) / static_cast<double>(gap.duration());
    Uncaptured& last = gaps.back();
    last.end = std::max(last.end, within.end);
    last.activities += scaled(gap.activities, part);
    last.busy = std::min(last.busy + scaled(gap.busy, part), last.duration());
  }
  return gaps;
}

ChunkPlan plan_chunks(const Trace& trace, const Slicer& slicer,
                      const std::optional<Interval>& asked, Index largest) {
  // Each chunk pays for the trace's tables, so it has at least as many events.
  const Index tables = size_of(trace.names) + size_of(trace.frames) + size_of(trace.threads);
  const Index size = std::max({1, largest / 4, tables / 4});
  Interval limits = asked.value_or(trace.span);
  ChunkPlan plan{.gaps = gaps_within(trace, limits)};
  plan.is_broken = trace.traced_windows || !plan.gaps.empty();
  if (!plan.is_broken) {
    plan.chunks = cut_evenly(trace, slicer, asked, size);
  } else {
    if (!asked && !plan.gaps.empty()) {
      limits.end = end_before_shutdown(trace, slicer);
      plan.gaps = gaps_within(trace, limits);
    }
    for (const Chunk& window : without_gaps(traced_stretches(trace, limits), plan.gaps)) {
      const bool is_large = slicer.activities_in(window) > largest;
      cut_at(is_large ? slicer.cuts(window, size) : std::vector<Nanos>{}, window, plan.chunks);
    }
  }
  thin_out(plan);
  return plan;
}

Interval seen_whole(const Chunk& chunk, const Trace& slice) {
  Nanos blind = kShortestBlindTime;
  for (const GpuActivity& activity : slice.activities) {
    if (activity.call != kNone)
      blind = std::max(blind, 2 * (activity.end - slice.calls[activity.call].start));
  }
  const auto work = starting_in(slice.activities, chunk);
  Interval seen = chunk;
  if (chunk.opens == Boundary::tracing) {
    // Work launched before tracing began is unseen.
    seen.start = std::min(chunk.start + blind, work.empty() ? chunk.end : work.front().start);
  } else if (chunk.opens == Boundary::capture) {
    // Work that was queued when the window opened has no launch.
    const auto launched =
        std::ranges::find_if(work, [](auto& activity) { return activity.call != kNone; });
    if (launched != work.end() && launched != work.begin())
      seen.start = std::min(std::prev(launched)->end, launched->start);
  }
  if (work.empty()) return seen;
  // Work unfinished when tracing ended may be unseen too.
  const Nanos idle = chunk.end - work.back().end;
  if ((chunk.closes == Boundary::tracing && idle < blind) ||
      (chunk.closes == Boundary::program && chunk.opens != Boundary::capture)) {
    seen.end = std::min(work.back().end, chunk.end);
  }
  return seen;
}

bool lost_its_kernels(const Chunk& chunk, const Trace& slice) {
  constexpr std::int64_t kTooManyForChance = 10;
  return starting_in(slice.activities, chunk).empty() &&
         std::ranges::count_if(starting_in(slice.calls, chunk), [&](const Call& call) {
           return call.kind == CallKind::launch && call.result == 0 &&
                  call.start < chunk.end - kShortestBlindTime;
         }) >= kTooManyForChance;
}

}  // namespace gpuwhy
