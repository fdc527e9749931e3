#pragma once

#include <optional>

#include "analysis/steps.hpp"

namespace gpuwhy {

// The time that the verdict is about.
struct Window : Interval {
  std::optional<Steps> steps;
  // The GPU's idle time before this is start-up. Only a run with no steady state has any.
  Nanos startup_until = 0;
};

// The steady state, where there is one.
Window choose_window(const Model& model);

// Just what the user asked for, with any steps in it.
Window fixed_window(const Model& model, const Interval& limits);

}  // namespace gpuwhy
