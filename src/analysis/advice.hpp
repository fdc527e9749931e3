#pragma once

#include "analysis/fixes.hpp"

namespace gpuwhy {

// Says what to change, in the words of the program's framework.
WhatIf advise(const Fix& fix, const Model& model, const Report& report);

}  // namespace gpuwhy
