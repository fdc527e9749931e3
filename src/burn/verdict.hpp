// What a burn's history means. No I/O.
#pragma once

#include <map>

#include "burn/history.hpp"
#include "results/results.hpp"

namespace gpuwhy::burn {

struct GpuVerdict {
  // Over the compute phase, once the card has come up to power.
  std::optional<Result> rate;
  std::optional<double> watts, clock_mhz;
  std::optional<double> cold_tflops, hot_tflops;
  std::optional<double> peak_celsius;
  std::map<ThrottleReason, Nanos> throttled;
  GpuFindings findings;  // worst first
};

struct Verdict {
  std::vector<GpuVerdict> gpus;
  bool passed = false;
  std::string summary;
};

Verdict judge(const History& history);

}  // namespace gpuwhy::burn
