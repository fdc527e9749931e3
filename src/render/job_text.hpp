// The terminal's sections on a job of many ranks or many windows.
#pragma once

#include "analysis/report.hpp"
#include "base/page.hpp"

namespace gpuwhy {

void add_ranks(const Report& report, Page& page);
void add_windows(const Report& report, Page& page);

}  // namespace gpuwhy
