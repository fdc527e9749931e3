#pragma once

#include <string>

#include "analysis/report.hpp"
#include "render/page.hpp"

namespace gpuwhy {

std::string render_text(const Report& report, TerminalStyle style);

}  // namespace gpuwhy
