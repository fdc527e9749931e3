#pragma once

#include <vector>

#include "analysis/limits.hpp"
#include "analysis/predictor.hpp"

namespace gpuwhy {

// Every fix that has something to work on, best first. That for `gpu` is the tensor cores.
std::vector<Fix> price_fixes(const Predictor& predictor, const Breakdown& breakdown,
                             const Limits& limits);

// The cause of the best fix, or of a cheaper one that gains nearly as much.
Cause choose_cause(const std::vector<Fix>& fixes, const Breakdown& breakdown, double profiler_cost);

}  // namespace gpuwhy
