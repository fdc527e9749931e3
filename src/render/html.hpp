#pragma once

#include <string>

#include "analysis/report.hpp"

namespace gpuwhy {

// One page that needs no network.
std::string render_html(const Trace& trace, const Report& report);

}  // namespace gpuwhy
