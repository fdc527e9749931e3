#pragma once

#include <string>

#include "analysis/report.hpp"

namespace gpuwhy {

// What would feed the GPU faster, and whether more loader workers would.
std::string input_advice(const Model& model, const Report& report);

}  // namespace gpuwhy
