#pragma once

#include <vector>

#include "analysis/schedule.hpp"

namespace gpuwhy {

// Waits for the GPU that no call of the lane shows. JAX and TensorFlow, for one, sleep on a lock
// that another thread releases when the GPU is done; taken as host work, that time would hide what
// a faster GPU buys. Also closes the main lane with an action at the trace's end.
std::vector<Action> implied_waits(const Trace& trace, const Schedule& schedule,
                                  const Stacks& stacks);

}  // namespace gpuwhy
