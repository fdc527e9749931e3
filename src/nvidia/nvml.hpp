// NVML, opened at run time. Any reading may be absent.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gpuwhy {

struct GpuState {
  std::string uuid;
  std::optional<std::int64_t> celsius, milliwatts, clock_mhz, throttle_reasons, memory_used;
  std::optional<std::int64_t> compute_processes;
  // Percent, since the previous reading. Only cards with GPM (Hopper and later) have them.
  std::optional<std::int64_t> sm_active, tensor_active, dram_active, fp32_active;
};

class Nvml {
 public:
  // Null where the library or the driver is missing.
  static std::unique_ptr<Nvml> open();
  virtual ~Nvml() = default;

  // Leave at least 100 ms between calls, or GPM gives nothing.
  virtual std::vector<GpuState> read() = 0;
};

}  // namespace gpuwhy
