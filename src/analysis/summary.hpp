// The verdict and its caveats in plain sentences.
#pragma once

#include <string>
#include <vector>

#include "analysis/report.hpp"

namespace gpuwhy {

// For a window in which kernels ran.
std::string summarise(const Report& report);

// For a window with none: `unused` with its reason, or `unknown` if the recorder could not see.
void judge_idle_window(const Trace& trace, Report& report);

std::vector<std::string> warnings_of(const Trace& trace);

}  // namespace gpuwhy
