#include "profiler/analysis/phases/launch_sequence.hpp"

#include "profiler/analysis/phases/compile_time.hpp"
#include "profiler/analysis/phases/suspensions.hpp"

namespace gpuwhy {
namespace {

void count_call(const DependencyGraph& graph, const Action& action, LaunchTotals& totals) {
  const Index stack = action.call != kNone ? graph.classes.call_stacks[action.call] : kNone;
  if (graph.stacks.facts(stack).in_model) return;
  if (is_wait(action.kind)) ++totals.waits;
  if (graph.transfer_of(action) != nullptr) ++totals.transfers;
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
