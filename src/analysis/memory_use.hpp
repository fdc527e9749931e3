#pragma once

#include "analysis/report.hpp"

namespace gpuwhy {

// What the program had allocated on one GPU, not counting its contexts.
MemoryUse memory_use(const Trace& trace, const Stacks& stacks,
                     const std::vector<Index>& call_stacks, Index device);

}  // namespace gpuwhy
