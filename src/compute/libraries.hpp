// Finding NVIDIA's libraries wherever users have them.
#pragma once

#include <string>
#include <vector>

#include "base/library.hpp"

namespace gpuwhy::compute {

// 12 or 13: the newest that both the driver and the card can run.
int newest_cuda_for(int capability);

// The file that `variable` names, or else the first of `sonames` in the system, beside gpuwhy, in a
// toolkit or in the active Python. Null if there is none.
void* open_library(const char* variable, const std::vector<std::string>& sonames);

}  // namespace gpuwhy::compute
