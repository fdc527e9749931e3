// Shares a window's time out among the causes where no kernel was timed.
//
// NVML says how much of the time the GPU was busy, but not when. It was idle for certain from each
// wait to the next launch. The rest of the idle time goes to what the host was seen doing, as far
// as that reaches: first to input, and last to launching, which can run beside the GPU's work.
#pragma once

#include "profiler/analysis/attribute/host_view.hpp"

namespace gpuwhy {

// Fills in the report's breakdowns. All the time is `unknown` if NVML cannot tell.
void assign_coarse_blame(const Trace& trace, const HostView& host, Report& report);

// The lines behind the report's breakdown, once it has its cause.
std::vector<Location> locate_coarsely(const Classification& classes, const HostView& host,
                                      const Report& report);

}  // namespace gpuwhy
