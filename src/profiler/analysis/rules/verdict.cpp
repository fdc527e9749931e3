#include "profiler/analysis/rules/verdict.hpp"

#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

constexpr double kHealthyGpuShare = 0.7;
constexpr double kWorthwhileIfUnsure = 1.15;
// A cheaper fix is named if it saves this much of what the best one does.
constexpr double kNearlyAll = 0.8;

double best_gain(const Report& report, Cause cause) {
  double best = 1;
  for (const WhatIf& row : report.what_if) {
    if (row.cause == cause) best = std::max(best, row.unprofiled_speedup);
  }
  return best;
}

// An upper bound must promise more. So must a gain from launching, which the profiler's cost blurs.
bool is_worthwhile(const WhatIf& row) {
  const bool is_unsure = row.upper_bound || row.cause == Cause::launch;
  return row.is_fix() && row.cause != Cause::gpu && row.cause != Cause::startup &&
         row.unprofiled_speedup >= (is_unsure ? kWorthwhileIfUnsure : kWorthwhileSpeedup);
}

// Without the waits, the host's work after them would be hidden. So the two count together.
std::pair<Cause, double> largest_idle(Breakdown idle) {
  const Cause work = idle[Cause::launch] > idle[Cause::host] ? Cause::launch : Cause::host;
  const double both = idle[work] + idle[Cause::sync];
  const bool is_sync = idle[Cause::sync] > kNearlyAll * both;
  idle[Cause::sync] = is_sync ? both : 0;
  idle[work] = is_sync ? 0 : both;
  Cause largest = Cause::host;
  for (const auto& words : kCauses) {
    if (words.cause != Cause::gpu && idle[words.cause] > idle[largest]) largest = words.cause;
  }
  return {largest, idle[largest]};
}

// NVML is too blurred to fault a GPU that is mostly busy, unless the host's calls bear it out.
Cause choose_coarse_cause(const Report& report) {
  const double all = report.breakdown.total();
  if (report.breakdown[Cause::gpu] < kHealthyGpuShare * all)
    return largest_idle(report.breakdown).first;
  const auto [cause, time] = largest_idle(report.certain_idle);
  const bool is_unsure = cause == Cause::host || cause == Cause::launch;
  const double least = saving(is_unsure ? kWorthwhileIfUnsure : kWorthwhileSpeedup) * all;
  if (time > least) return cause;
  return report.breakdown[Cause::unknown] > saving(kWorthwhileIfUnsure) * all ? Cause::unknown
                                                                              : Cause::gpu;
}

}  // namespace

Cause choose_cause(const Report& report) {
  if (report.kind == PhaseKind::waiting) return Cause::unused;
  if (report.kind == PhaseKind::suspended) return Cause::unknown;
  if (report.kind == PhaseKind::start_up) return Cause::startup;
  if (report.is_coarse()) return choose_coarse_cause(report);
  const Breakdown& breakdown = report.breakdown;
  Cause largest = Cause::host;
  double best = 1;
  for (const auto& words : kCauses) {
    if (words.cause == Cause::gpu) continue;
    if (breakdown[words.cause] > breakdown[largest]) largest = words.cause;
    if (words.cause != Cause::startup) best = std::max(best, best_gain(report, words.cause));
  }
  if (largest == Cause::startup && breakdown[largest] > breakdown[Cause::gpu]) return largest;
  if (std::ranges::none_of(report.what_if, is_worthwhile)) {
    // Several causes can hide each other, and an idle GPU is never called healthy.
    const double steady = breakdown.total() - breakdown[Cause::startup] - *report.profiler_cost;
    return breakdown[Cause::gpu] >= kHealthyGpuShare * steady ? Cause::gpu : largest;
  }
  // Cheapest first. Host work is last, since nobody can make it vanish.
  for (const Cause cheap :
       {Cause::alloc, Cause::input, Cause::collective, Cause::copy, Cause::sync, Cause::launch}) {
    // Other fixes gain by hiding the input under GPU work, which leaves it the root of the trouble.
    const double enough = cheap == Cause::input && largest == cheap ? kNearlyAll / 2 : kNearlyAll;
    const double gain = best_gain(report, cheap);
    if (saving(gain) >= enough * saving(best) && gain >= best / 2) return cheap;
  }
  return Cause::host;
}

}  // namespace gpuwhy
