// Asks NVML for all GPUs, including those that CUDA hides or cannot start on.
#pragma once

#include "doctor/probe.hpp"
#include "nvidia/gpu_facts.hpp"

namespace gpuwhy::doctor {

struct NvmlFacts {
  NvmlStatus status = NvmlStatus::no_library;
  std::string driver_version;
  std::vector<GpuFacts> gpus;
  std::optional<Mishap> mishap;
};

NvmlFacts ask_nvml(Nanos limit);
void probe_nvml();

}  // namespace gpuwhy::doctor
