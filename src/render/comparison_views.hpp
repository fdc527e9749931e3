#pragma once

#include <optional>
#include <string>

#include "analysis/comparison.hpp"
#include "base/page.hpp"

namespace gpuwhy {

// `limit` is the percent of slowdown that was allowed, if any.
std::string render_text(const Comparison& comparison, std::optional<double> limit,
                        TerminalStyle style);
std::string render_json(const Comparison& comparison, std::optional<double> limit);

}  // namespace gpuwhy
