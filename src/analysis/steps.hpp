#pragma once

#include <optional>
#include <vector>

#include "analysis/model.hpp"

namespace gpuwhy {

struct Steps {
  std::vector<Nanos> boundaries;  // one more than there are steps
  bool from_markers = false;
  bool after_warm_up = false;  // steps were left out before the first
  bool may_be_inner_loop =
      false;  // a few kernels that repeat, with no wait, pause or range to mark them

  Index count() const { return size_of(boundaries) - 1; }
  Interval span() const { return {boundaries.front(), boundaries.back()}; }
  std::vector<Nanos> durations() const {
    std::vector<Nanos> times;
    times.reserve(count());
    for (Index step = 0; step < count(); ++step)
      times.push_back(boundaries[step + 1] - boundaries[step]);
    return times;
  }
};

// From a profiler's own step markers.
std::optional<Steps> marked_steps(const Model& model);

// From the repeating pattern of what the main lane issues within `limits`, less any warm-up.
std::optional<Steps> repeating_steps(const Model& model, const Interval& limits);

}  // namespace gpuwhy
