#pragma once

#include <vector>

#include "analysis/report.hpp"

namespace gpuwhy {

Place place_of(const Stacks& stacks, Index frame);

// The frame to show for a stack: the user's innermost, or failing that the outermost operator or
// the innermost frame.
Index shown_frame(const Trace& trace, const Stacks& stacks, Index stack);

// Each call's stack, or kNone. The recorder captures only some, so the rest come from a sample
// taken during the call, or from the last call in the same spot of the program.
std::vector<Index> stacks_of_calls(const Trace& trace, const Stacks& stacks);

std::vector<CallSite> list_call_sites(const Model& model, const std::vector<Index>& call_stacks,
                                      const Interval& window);

}  // namespace gpuwhy
