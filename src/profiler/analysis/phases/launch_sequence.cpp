#include "profiler/analysis/phases/launch_sequence.hpp"

#include <unordered_set>
#include <utility>

#include "profiler/analysis/phases/suspensions.hpp"

namespace gpuwhy {
namespace {

std::uint64_t scrambled(Index number) {
  const std::uint64_t spread = (static_cast<std::uint64_t>(number) + 1) * 0x9e3779b97f4a7c15U;
  return spread ^ (spread >> 29);
}

void count_call(const DependencyGraph& graph, const Action& action, LaunchTotals& totals) {
  const Index stack = action.call != kNone ? graph.classes.call_stacks[action.call] : kNone;
  if (graph.stacks.facts(stack).in_model) return;
  if (is_wait(action.kind)) ++totals.waits;
  if (graph.transfer_of(action) != nullptr) ++totals.transfers;
}

// For each thread of the main timeline, a running sum of its kernels' hashed names.
class ThreadLaunches {
 public:
  explicit ThreadLaunches(const DependencyGraph& graph) : sums_(graph.trace.threads.size()) {
    for (const Index index : graph.schedule.timelines[0].actions) {
      const Action& action = graph.schedule.actions[index];
      if (action.thread == kNone) continue;
      std::vector<Sum>& sums = sums_[action.thread];
      sums.push_back({action.start, sums.empty() ? 0 : sums.back().content});
      for (const Index issued : graph.schedule.activities_of(action)) {
        const GpuActivity& activity = graph.trace.activities[issued];
        if (activity.is_kernel()) sums.back().content += scrambled(activity.name);
      }
    }
  }

  bool is_main(Index thread) const { return !sums_[thread].empty(); }
  // Zero where there is no kernel.
  std::uint64_t content(Index thread, const Interval& when) const {
    return before(thread, when.end) - before(thread, when.start);
  }

 private:
  struct Sum {
    Nanos time;
    std::uint64_t content;
  };

  std::uint64_t before(Index thread, Nanos time) const {
    const auto next = std::ranges::lower_bound(sums_[thread], time, {}, &Sum::time);
    return next == sums_[thread].begin() ? 0 : std::prev(next)->content;
  }

  std::vector<std::vector<Sum>> sums_;
};

TimeSet time_compiling(const DependencyGraph& graph) {
  const Trace& trace = graph.trace;
  const auto compiles = [&](const Sample& sample) {
    return graph.stacks.facts(sample.frame).task == HostTask::compiling;
  };
  std::vector<Interval> parts;
  std::ranges::copy_if(trace.samples, std::back_inserter(parts), compiles);
  if (parts.empty() || !trace.stacks_are_sampled) return TimeSet(std::move(parts));

  // From each such sample to the thread's next, if that is one too.
  const ThreadLaunches launches(graph);
  std::vector<std::pair<Interval, std::uint64_t>> between;
  std::unordered_set<std::uint64_t> own_work;
  std::vector<const Sample*> last(trace.threads.size());
  for (const Sample& sample : trace.samples) {
    const Sample* before = std::exchange(last[sample.thread], &sample);
    if (before == nullptr || !launches.is_main(sample.thread)) continue;
    const Interval when{before->start, sample.start};
    const std::uint64_t content = launches.content(sample.thread, when);
    if (compiles(*before) && compiles(sample)) {
      between.emplace_back(when, content);
    } else if (content != 0) {
      own_work.insert(content);
    }
  }
  // A short step can fall between two samples. It launches just what the others do.
  parts.clear();
  for (const auto& [when, content] : between) {
    if (!own_work.contains(content)) parts.push_back(when);
  }
  return TimeSet(std::move(parts));
}

}  // namespace

LaunchSequence::LaunchSequence(const DependencyGraph& graph, const Interval& limits)
    : graph_(graph),
      limits_(limits),
      compiling_(time_compiling(graph)),
      suspended_(suspended_time(graph.trace)) {
  const Trace& trace = graph.trace;
  const std::vector<Index>& all = graph.schedule.timelines[0].actions;
  totals_.reserve(all.size() + 1);
  totals_.push_back({.done = limits.start});
  std::vector<bool> seen(trace.names.size());
  for (const Index index : all) {
    const Action& action = graph.schedule.actions[index];
    LaunchTotals next = totals_.back();
    const bool is_trial = compiling_.holds(action.start);
    for (const Index issued : graph.schedule.activities_of(action)) {
      const GpuActivity& activity = trace.activities[issued];
      next.done = std::max(next.done, activity.end);
      if (!activity.is_kernel() || is_trial) continue;
      kernels_.push_back(issued);
      ++next.kernels;
      next.kernel_time += activity.duration();
      next.content += scrambled(activity.name);
      next.streams += static_cast<std::uint32_t>(scrambled(activity.stream));
      if (is_gemm(graph.kernel_kinds.of(activity))) ++next.gemms;
      if (!seen[activity.name]) ++next.new_kernels;
      seen[activity.name] = true;
    }
    if (action.start >= limits.start && action.start <= limits.end && next.done <= limits.end) {
      if (action.kind == CallKind::setup) ++next.set_ups;
      if (action.kind == CallKind::graph_launch && trace.detail != Detail::traced)
        ++next.closed_graphs;
      if (!is_trial) count_call(graph, action, next);
      actions_.push_back(index);
      totals_.push_back(next);
      continue;
    }
    kernels_.resize(totals_.back().kernels);
    if (actions_.empty()) totals_.back().done = std::min(next.done, limits.end);
  }
}

LaunchTotals LaunchSequence::over(const Positions& span) const {
  const LaunchTotals& a = totals_[span.from];
  const LaunchTotals& b = totals_[span.to];
  return {b.done - a.done - (suspended_.empty() ? 0 : suspended_.overlap({a.done, b.done})),
          b.kernel_time - a.kernel_time,
          b.content - a.content,
          b.streams - a.streams,
          b.kernels - a.kernels,
          b.gemms - a.gemms,
          b.new_kernels - a.new_kernels,
          b.set_ups - a.set_ups,
          b.waits - a.waits,
          b.transfers - a.transfers,
          b.closed_graphs - a.closed_graphs};
}

Index LaunchSequence::position_after(Index kernels) const {
  const auto first = std::ranges::lower_bound(totals_, kernels, {}, &LaunchTotals::kernels);
  return std::min(size(), static_cast<Index>(first - totals_.begin()));
}

Index LaunchSequence::position_at(Nanos time) const {
  const auto first = std::ranges::lower_bound(
      actions_, time, {}, [&](Index action) { return graph_.schedule.actions[action].start; });
  return static_cast<Index>(first - actions_.begin());
}

std::vector<Index> LaunchSequence::names_in(const Positions& span) const {
  std::vector<Index> names;
  for (Index number = before(span.from).kernels; number < before(span.to).kernels; ++number) {
    const Index name = kernel(number).name;
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace gpuwhy
