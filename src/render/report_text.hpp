#pragma once

#include <string>

#include "analysis/report.hpp"
#include "base/page.hpp"

namespace gpuwhy {

std::string render_text(const Report& report, TerminalStyle style);

}  // namespace gpuwhy
