// Anything that recurs can mark a step: a kernel, a kind of call, a pause, an NVTX range. The best
// mark cuts the most time into spans that hold the same number of kernels.
//
// For example, each step of a model with three layers launches E L L L U and waits:
//
//   E L L L U wait  E L L L U wait  E L L L U wait ...
//
// The mark L gives spans of 1, 1 and 3 kernels. They differ, so it scores low. E, U and the wait
// each give spans of 5, and nearly tie. Among near ties the shortest wins, so that a log line every
// tenth step does not make ten steps one.
//
// Programs repeat at several levels, and the best score may go to an epoch or to a layer. So the
// choice then moves down to a level at which the host waits or copies, and up from mere layers.
#include "profiler/analysis/phases/periods.hpp"

#include <map>
#include <unordered_map>

#include <utility>
#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

constexpr Nanos kShortestPause = kMillisecond;
constexpr Nanos kUsualLaunch = 10 * kMicrosecond;
// Fewer kernels than this may be an inner loop, so their timing has to be even as well.
constexpr Index kSubstantialStep = 8;
constexpr Index kLongStep = 64;
constexpr double kNearTie = 0.97;
// Of a candidate's spans.
constexpr double kNearlyAll = 0.8;

enum class MarkKind { range, pause, call, kernel, sized_kernel };
using Mark = std::tuple<MarkKind, std::int64_t, std::int64_t>;

struct Candidate {
  MarkKind kind;
  const std::vector<Positions>* spans;
  // In a usual span.
  Index kernels = 0;
  Index gemms = 0;
  Nanos duration = 0;

  double score = 0;
  double regular_kernels = 0;
  // Shares of its spans.
  double regular = 0;
  double with_wait = 0;
  double with_wait_or_copy = 0;
  double with_closed_graph = 0;
  double on_other_streams = 0;  // than the span before

  Index count() const { return size_of(*spans); }
  bool is_hosts() const { return kind < MarkKind::kernel || with_wait_or_copy > kNearlyAll; }
  bool may_be_inner_loop() const { return kernels < kSubstantialStep && !is_hosts(); }
};

double likeness(Index kernels, Index usual) {
  const double ratio = share(std::min(kernels, usual), std::max(kernels, usual));
  return ratio * ratio;
}

// Whether `outer` is an epoch or a request, made of steps like `inner`.
bool is_made_of(const Candidate& outer, const Candidate& inner) {
  constexpr Index kMostLayers = 150;
  const bool is_step =
      inner.with_wait_or_copy > kNearlyAll ||
      (inner.kernels >= kSubstantialStep && outer.kernels / kMostLayers > inner.kernels);
  if (!is_step || inner.regular < 0.7 || inner.score < outer.score / 4) return false;
  // An epoch does more than its steps. A few steps in a row do not.
  const double repeats = share(outer.kernels, inner.kernels);
  const double covered = share(inner.regular_kernels, outer.regular_kernels);
  return repeats >= 4 ? covered >= 0.5 : repeats > 1.9 && covered > kNearTie;
}

// Whether `inner` is only a layer or a slice of a step like `outer`, which the host marks.
bool is_part_of(const Candidate& inner, const Candidate& outer) {
  constexpr double kMuchLonger = 1.25;
  const double repeats = share(outer.kernels, inner.kernels);
  if (repeats < 2 || inner.with_wait > kNearlyAll ||
      static_cast<double>(outer.kernels) * outer.count() < inner.regular_kernels / 2)
    return false;
  // Such a graph counts as one kernel, but may be most of the step. Another thread may launch it,
  // as in XLA, and so a few kernels early or late.
  const double regular =
      std::max(outer.regular, share(outer.regular_kernels, inner.regular_kernels));
  if (std::min(outer.with_closed_graph, regular) > kNearlyAll && inner.with_closed_graph <= 0.5)
    return true;
  if (!outer.is_hosts()) return false;
  // Logging comes after a fixed number of steps, while a sequence may have any length.
  if (outer.regular < kNearlyAll) {
    return inner.may_be_inner_loop() && outer.kind < MarkKind::kernel &&
           outer.kind != MarkKind::pause && outer.count() >= kSubstantialStep;
  }
  if (inner.on_other_streams > kNearlyAll) return outer.with_wait > kNearlyAll;
  if (inner.is_hosts()) return false;
  const bool has_head = inner.gemms >= 2 && outer.gemms % inner.gemms != 0;
  return has_head || (outer.score > kNearTie * inner.score &&
                      static_cast<double>(outer.duration) >
                          kMuchLonger * repeats * static_cast<double>(inner.duration));
}

class PeriodFinder {
 public:
  PeriodFinder(const LaunchSequence& sequence, const Stretches& stretches)
      : sequence_(sequence), graph_(sequence.graph()), stretches_(stretches) {
    for (const Positions& stretch : stretches) {
      kernels_ += sequence.kernels_in(stretch);
      for (Index position = stretch.from; position < stretch.to; ++position)
        add_marks(position, stretch);
    }
    add_range_marks();
  }

  std::optional<Period> find() const {
    std::vector<Candidate> candidates;
    for (const auto& [mark, seen] : marks_) {
      if (size_of(seen.spans) + 1 >= kFewestSteps)
        candidates.push_back(score(std::get<MarkKind>(mark), seen.spans));
    }
    std::erase_if(candidates, [](const Candidate& one) { return one.score <= 0; });
    const Candidate* chosen = best_of(candidates, [](const Candidate&) { return true; });
    if (chosen == nullptr) return std::nullopt;
    while (const auto* inner =
               best_of(candidates, [&](auto& one) { return is_made_of(*chosen, one); }))
      chosen = inner;
    const Candidate* marked = best_of(candidates, [&](const Candidate& one) {
      return one.is_hosts() && one.kernels == chosen->kernels &&
             one.score > kNearTie * chosen->score;
    });
    if (marked != nullptr) chosen = marked;
    // The move up may overshoot, to the steps between two log lines.
    const Candidate* const part = chosen;
    while (const auto* outer = best_of(candidates, [&](const Candidate& one) {
             return is_part_of(*part, one) && (chosen == part || is_made_of(*chosen, one));
           }))
      chosen = outer;
    return Period{*chosen->spans, !chosen->is_hosts(), chosen->may_be_inner_loop()};
  }

 private:
  struct Seen {
    Index last = kNone;
    std::vector<Positions> spans;
  };

  // Of those that nearly tie, the shortest that is no mere inner loop, if there is one.
  template <class Allowed>
  static const Candidate* best_of(const std::vector<Candidate>& candidates,
                                  const Allowed& allowed) {
    double best = 0;
    for (const Candidate& one : candidates) best = allowed(one) ? std::max(best, one.score) : best;
    const auto order = [](const Candidate& one) {
      return std::tuple(one.may_be_inner_loop(), one.kernels, -one.score);
    };
    const Candidate* chosen = nullptr;
    for (const Candidate& one : candidates) {
      if (one.score > kNearTie * best && allowed(one) &&
          (chosen == nullptr || order(one) < order(*chosen)))
        chosen = &one;
    }
    return chosen;
  }

  void mark(const Mark& what, Index position, const Positions& stretch) {
    Seen& seen = marks_[what];
    if (seen.last >= stretch.from) {
      // Marks with no kernel between them, such as a run of frees, are one.
      if (sequence_.kernels_in({seen.last, position}) <= 0) return;
      seen.spans.push_back({seen.last, position});
    }
    seen.last = position;
  }

  void add_marks(Index position, const Positions& stretch) {
    const Action& action = sequence_.action(position);
    const auto add = [&](MarkKind kind, std::int64_t what, std::int64_t size) {
      mark({kind, what, size}, position, stretch);
    };
    if (position > 0 && action.gap.total() >= kShortestPause) add(MarkKind::pause, 0, 0);
    const LaunchTotals own = sequence_.over({position, position + 1});
    if (action.issued_count == 0) {
      if (own.waits > 0 || is_memory_call(action.kind))
        add(MarkKind::call, static_cast<int>(action.kind), 0);
      return;
    }
    const GpuActivity& first =
        graph_.trace.activities[graph_.schedule.activities_of(action).front()];
    if (own.kernels > 0) {
      const GpuActivity& kernel = sequence_.kernel(sequence_.before(position).kernels);
      add(MarkKind::kernel, kernel.name, 0);
      add(MarkKind::sized_kernel, kernel.name, kernel.size);
      // A step's graph gets a new name whenever it is built again, as for a new shape.
      if (own.closed_graphs > 0) add(MarkKind::kernel, kNone, 0);
    } else if (own.transfers > 0) {
      add(MarkKind::call, -static_cast<int>(first.kind), first.size);
    }
  }

  void add_range_marks() {
    const Trace& trace = graph_.trace;
    for (const Range& range : trace.ranges) {
      const Index position = sequence_.position_at(range.start);
      const auto stretch = std::ranges::upper_bound(stretches_, position, {}, &Positions::to);
      if (stretch != stretches_.end() && stretch->from <= position &&
          trace.threads[range.thread].process == graph_.schedule.timelines[0].process) {
        mark({MarkKind::range, range.name, 0}, position, *stretch);
      }
    }
  }

  Candidate score(MarkKind kind, const std::vector<Positions>& spans) const {
    std::vector<Index> kernels, gemms;
    std::vector<Nanos> durations;
    std::unordered_map<std::uint64_t, Index> repeats;
    for (const Positions& span : spans) {
      const LaunchTotals step = sequence_.over(span);
      kernels.push_back(step.kernels);
      gemms.push_back(step.gemms);
      durations.push_back(step.done);
      ++repeats[step.content];
    }
    Candidate candidate{kind, &spans, median(kernels), median(gemms), median(durations)};
    const Nanos longest = candidate.duration * (candidate.kernels >= kSubstantialStep ? 20 : 2);
    const double each = 1.0 / candidate.count();
    Index within = 0;
    std::uint32_t streams = 0;
    for (const Positions& span : spans) {
      const LaunchTotals step = sequence_.over(span);
      const double weight = likeness(step.kernels, candidate.kernels);
      within += step.kernels;
      candidate.regular_kernels += weight * step.kernels;
      candidate.regular += weight > 0.9 ? each : 0;
      candidate.with_wait += step.waits > 0 ? each : 0;
      candidate.with_wait_or_copy += step.waits + step.transfers > 0 ? each : 0;
      candidate.with_closed_graph += step.closed_graphs > 0 ? each : 0;
      candidate.on_other_streams +=
          std::exchange(streams, step.streams) != step.streams && weight == 1 ? each : 0;
      // Steps whose kernels vary still count, but less than those that are all alike. Long ones
      // of about one length are alike enough: changing shapes swap a few kernels for others.
      const bool alike = repeats[step.content] * 2 > candidate.count() ||
                         (candidate.kernels >= kLongStep && weight > 0.9);
      const bool builds = step.set_ups > 0 || (graph_.trace.covers_start && step.new_kernels > 0);
      // Compiling says nothing of a loop, however long it takes.
      const Nanos counted = std::min(
          step.done,
          builds ? std::min(candidate.duration, step.kernel_time + step.kernels * kUsualLaunch)
                 : longest);
      candidate.score += (alike ? 1 : 0.4) * weight * static_cast<double>(counted);
    }
    // What lies before the first mark and after the last makes up one more step.
    if (kernels_ - within >= candidate.kernels) candidate.score *= 1 + each;
    // A few repeats are weak evidence.
    candidate.score *= (1 - each / 2) * (candidate.may_be_inner_loop() ? kNearTie : 1);
    if (candidate.regular_kernels < 0.3 * within) candidate.score = 0;
    return candidate;
  }

  const LaunchSequence& sequence_;
  const DependencyGraph& graph_;
  const Stretches& stretches_;
  Index kernels_ = 0;
  std::map<Mark, Seen> marks_;
};

}  // namespace

std::optional<Period> find_period(const LaunchSequence& sequence, const Stretches& stretches) {
  return PeriodFinder(sequence, stretches).find();
}

}  // namespace gpuwhy
