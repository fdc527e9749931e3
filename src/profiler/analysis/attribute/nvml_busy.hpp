#pragma once

#include "profiler/report/report.hpp"

namespace gpuwhy {

// For each of the trace's GPUs, the share of the window in which it ran a kernel, where NVML's
// averages can tell.
std::vector<std::optional<double>> busy_by_nvml(const Trace& trace, const Window& window);

}  // namespace gpuwhy
