#pragma once

#include "profiler/analysis/graph/schedule.hpp"

namespace gpuwhy {

// Dispatch is what a host timeline does between most of its launches. A gap far above that is
// other work.
struct DispatchCost {
  Nanos typical;
  Nanos limit;
};
DispatchCost dispatch_cost(std::vector<Nanos> gaps_before_launches);

// Fills in each action's `gap` and `graphable`.
void explain_gaps(const Trace& trace, const Stacks& stacks, Schedule& schedule);

}  // namespace gpuwhy
