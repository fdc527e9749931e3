#pragma once

#include <vector>

#include "analysis/report.hpp"

namespace gpuwhy {

// The lines that kept the GPU waiting, worst first. Where the verdict is `sync`, time that a wait
// exposed goes to the line that waited; otherwise it goes to the code that then ran.
std::vector<Location> locate_stalls(const Model& model, const std::vector<Index>& call_stacks,
                                    const Blame& blame, Cause verdict);

// What ran instead, in a window with no GPU work.
std::vector<Location> locate_host_work(const Trace& trace, const Stacks& stacks,
                                       const Interval& window);

}  // namespace gpuwhy
