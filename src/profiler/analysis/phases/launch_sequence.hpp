// The main host timeline's actions in order, with running totals. Steps are spans of it.
#pragma once

#include <span>
#include <vector>

#include "profiler/analysis/graph/dependency_graph.hpp"
#include "profiler/report/time_set.hpp"

namespace gpuwhy {

// From one position up to another.
struct Positions {
  Index from = 0;
  Index to = 0;
};

// A hash whose sums tell one set of numbers from another.
inline std::uint64_t scrambled(Index number) {
  const std::uint64_t spread = (static_cast<std::uint64_t>(number) + 1) * 0x9e3779b97f4a7c15U;
  return spread ^ (spread >> 29);
}

// Totals over the actions before a position, or between two.
struct LaunchTotals {
  Nanos done = 0;  // when their GPU work had ended
  Nanos kernel_time = 0;
  std::uint64_t content = 0;  // a sum of the kernels' hashed names
  std::uint32_t streams = 0;  // and of their hashed streams
  Index kernels = 0;
  Index gemms = 0;
  Index new_kernels = 0;  // seen for the first time
  Index set_ups = 0;      // modules loaded, and graphs built
  // Outside any model. These are the program's own doing, and so mark its steps.
  Index waits = 0;
  Index transfers = 0;
  Index closed_graphs = 0;  // launches of graphs whose kernels were not traced
};

class LaunchSequence {
 public:
  // It has the actions that start, and whose work ends, within `limits`.
  LaunchSequence(const DependencyGraph& graph, const Interval& limits);

  const DependencyGraph& graph() const { return graph_; }
  const Interval& limits() const { return limits_; }
  // When the stacks show a compiler at work. The kernels that it tries out are not counted.
  const TimeSet& compiling() const { return compiling_; }
  const TimeSet& suspended() const { return suspended_; }
  Index size() const { return size_of(actions_); }
  Index action_index(Index position) const { return actions_[position]; }
  const Action& action(Index position) const { return graph_.schedule.actions[actions_[position]]; }

  const LaunchTotals& before(Index position) const { return totals_[position]; }
  // Its `done` is a duration, without any time for which the program was suspended.
  LaunchTotals over(const Positions& span) const;
  Index kernels_in(const Positions& span) const {
    return totals_[span.to].kernels - totals_[span.from].kernels;
  }
  // From the end of the GPU work before it to the end of its own.
  Interval time_of(const Positions& span) const {
    return {totals_[span.from].done, totals_[span.to].done};
  }

  // Kernels are numbered in the order of their launch.
  const GpuActivity& kernel(Index number) const {
    return graph_.trace.activities[kernels_[number]];
  }
  // The first position with that many kernels before it.
  Index position_after(Index kernels) const;
  // That of the first action to start at `time` or later.
  Index position_at(Nanos time) const;
  // Each name once, sorted.
  std::vector<Index> names_in(const Positions& span) const;

 private:
  const DependencyGraph& graph_;
  Interval limits_;
  TimeSet compiling_, suspended_;
  std::vector<Index> actions_;
  std::vector<Index> kernels_;
  std::vector<LaunchTotals> totals_;  // one more than actions_
};

// The share of all the items in two sorted lists that is in both.
template <class Item>
double similarity(const std::vector<Item>& a, const std::vector<Item>& b) {
  const auto common = static_cast<double>(std::ranges::count_if(
      a, [&](const Item& item) { return std::ranges::binary_search(b, item); }));
  return share(common, static_cast<double>(a.size() + b.size()) - common);
}

// Steps with this similarity of their kernels' names are of one kind.
constexpr double kSameKind = 0.5;

}  // namespace gpuwhy
