// The GPU's side. Each measurement checks what it computed or moved, and throws WrongResult.
#pragma once

#include "bench/cpu_bench.hpp"
#include "compute/device.hpp"

namespace gpuwhy::bench {

Result gpu_memory(const compute::Device& device);
// Absent if cuBLAS cannot do it on this card.
std::optional<Result> gpu_products(const compute::Device& device, compute::Element type);
// Both ways, pinned and pageable.
Results host_copies(const compute::Device& device);
Results launches(const compute::Device& device);
// `peer` is named `label` in the result.
Result peer_copy(const compute::Device& device, const compute::DeviceFacts& peer, int label);

// The smallest fp32 matrices from which the GPU wins, with both copied to it and the result back.
// Absent if it does not by 4096.
std::optional<Result> crossover(const compute::Device& device, const CpuBench& cpu);

}  // namespace gpuwhy::bench
