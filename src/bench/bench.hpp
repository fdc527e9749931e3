// All that `gpuwhy bench` measures, and what it makes of it.
#pragma once

#include <functional>

#include "compute/targets.hpp"
#include "doctor/host_probe.hpp"
#include "results/results.hpp"

namespace gpuwhy::bench {

struct Link {
  std::int64_t generation = 0, width = 0;  // 0 if unknown
  // After the line code, and before the packets' own headers.
  double gb_per_s() const;
};

struct MeasuredGpu {
  compute::Target target;
  Link link;       // the best that was seen under load
  Link card_link;  // what the card could do
  std::int64_t throttle_reasons = 0;
  std::optional<std::int64_t> power_limit_watts, default_power_limit_watts;
};

struct Bench {
  doctor::HostFacts host;
  std::string cpu_kernels;
  int cpu_threads = 0;
  std::optional<MeasuredGpu> gpu;
  Results results;
  GpuFindings findings;
  std::string summary;
};

// `id` may name one GPU. Throws UserError only for that.
Bench measure(const std::optional<std::string>& id,
              const std::function<void(std::string_view)>& progress);

// Adds the rated figures, the findings and the summary. No I/O.
void judge(Bench& bench);

std::string bench_text(const Bench& bench, TerminalStyle style);
std::string bench_json(const Bench& bench);

}  // namespace gpuwhy::bench
