#pragma once

#include <vector>

#include "analysis/schedule.hpp"

namespace gpuwhy {

// Makes the lanes, with no actions yet, and returns each thread's: kNone if it issues no GPU work.
std::vector<Index> assign_lanes(const Trace& trace, std::vector<Lane>& lanes);

}  // namespace gpuwhy
