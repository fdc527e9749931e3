#pragma once

#include "analysis/fixes.hpp"

namespace gpuwhy {

// Says what to change, in the words of the program's framework.
WhatIf advise(const Fix& fix, const Model& model, const Report& report);

// For host work or input during which no kernel ran at all.
WhatIf advise_on_idle_time(const Fix& fix, Framework framework);

}  // namespace gpuwhy
