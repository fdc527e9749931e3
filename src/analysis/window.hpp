#pragma once

#include <optional>

#include "analysis/steps.hpp"

namespace gpuwhy {

// The time that the verdict is about.
struct Window : Interval {
  std::optional<Steps> steps;
  // The GPU's idle time before this is start-up. Only a run with no steady state has any.
  Nanos startup_until = 0;
  Nanos skipped = 0;  // between windows that were joined

  Nanos analysed() const { return duration() - skipped; }
};

// The steady state, where there is one.
Window choose_window(const Model& model);

// For a trace that begins and ends anywhere in a step: its whole steps, if it has them.
Window excerpt_window(const Model& model);

// Just what the user asked for, with any steps in it.
Window fixed_window(const Model& model, const Interval& limits);

}  // namespace gpuwhy
