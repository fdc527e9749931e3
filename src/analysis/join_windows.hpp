#pragma once

#include "analysis/report.hpp"

namespace gpuwhy {

struct WeightedWindow {
  Report report;
  double stands_for = 0;  // this much of the job; 0 to list it and not count it
};

// Makes one verdict of windows in the order of time. `whole` has the facts of the whole file.
void join_windows(std::vector<WeightedWindow> windows, Report& whole);

}  // namespace gpuwhy
