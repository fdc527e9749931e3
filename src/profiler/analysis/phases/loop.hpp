// The ways to find steps, from the most trusted to the least.
#pragma once

#include <optional>
#include <vector>

#include "profiler/analysis/phases/launch_sequence.hpp"
#include "profiler/report/phase.hpp"
#include "profiler/report/window.hpp"

namespace gpuwhy {

// Every step of one kind, typical or not.
struct Loop {
  PhaseKind kind = PhaseKind::steps;
  Steps steps;
  std::vector<Positions> launches;  // of each step
  Interval backlog;                 // the GPU's work on what was queued before the first step
};

constexpr Index kFewestSteps = 3;

// From a profiler's own step markers. It alone sets the steps' times, and the others only their
// launches.
std::optional<Loop> marked_steps(const LaunchSequence& sequence);

// Each of these looks only within `stretches`.
using Stretches = std::vector<Positions>;

// From ranges with a name such as "train step 12".
std::optional<Loop> named_steps(const LaunchSequence& sequence, const Stretches& stretches);
// From the optimiser's updates.
std::optional<Loop> optimiser_steps(const LaunchSequence& sequence, const Stretches& stretches,
                                    const TimeSet& compiling);
// From the period of the launches.
std::optional<Loop> periodic_steps(const LaunchSequence& sequence, const Stretches& stretches);

// All the loops of the run, apart from those that only set it up.
std::vector<Loop> find_loops(const LaunchSequence& sequence, const TimeSet& compiling);

// How many kernels the steps of a loop have. A stretch with more than `most` holds other work too.
struct StepSizes {
  StepSizes(const LaunchSequence& sequence, const std::vector<Positions>& steps);

  Index usual = 0;
  Index least = 0;
  Index most = 0;
};

// As many kernels as a step may launch beyond the usual, to log say.
constexpr Index extra_kernels(Index usual) { return std::max(4, usual / 2); }
// So many launches of graphs whose kernels were not traced are no small extra, but may be steps.
constexpr Index kFewestReplays = 8;

}  // namespace gpuwhy
