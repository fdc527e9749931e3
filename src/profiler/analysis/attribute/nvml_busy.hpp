#pragma once

#include "profiler/report/report.hpp"

namespace gpuwhy {

// The share of the window in which the GPU ran a kernel, where NVML's averages can tell.
std::optional<double> busy_by_nvml(const Trace& trace, const Device& device, const Window& window);

}  // namespace gpuwhy
