// Finds cuBLASLt's fastest algorithm for each matmul, and runs it.
#pragma once

#include <map>

#include "bench/harness/cublas.hpp"
#include "bench/resnet/engine_cache.hpp"
#include "bench/resnet/launcher.hpp"

namespace gpuwhy::resnet {

// result = left × right + weight × addend + bias. Matrices are packed, and stored by row.
struct Matmul {
  struct Factor {
    const void* values;
    bool is_transposed = false;
  };

  std::size_t rows, columns, depth;
  Factor left, right;
  void* result;
  Element input_type = Element::fp16, result_type = Element::fp16;
  const void* addend = nullptr;
  float weight = 1;
  const void* bias = nullptr;  // one for each column
  void* mask = nullptr;        // if any, a ReLU follows, and this gets a bit for each value
};

class Matmuls {
 public:
  static constexpr std::size_t kWorkspaceBytes = 48 << 20;

  Matmuls(const Launcher& kernels, char* workspace);

  // Unless the cache has its algorithm, this runs it and spoils its result. False if cuBLAS has
  // none.
  bool prepare(const Matmul& matmul, const EngineCache& cache);
  void enqueue(const Matmul& matmul) const;

 private:
  struct Description;
  struct Plan {
    std::shared_ptr<const Description> description;
    cublasLtMatmulAlgo_t algorithm;
  };

  std::vector<Plan> offers(const Matmul& matmul, unsigned slices) const;
  std::optional<double> seconds_of(const Matmul& matmul, const Plan& plan) const;
  void enqueue(const Matmul& matmul, const Plan& plan) const;

  const Launcher& kernels_;
  char* workspace_;
  std::shared_ptr<cublasLtContext> handle_;
  std::map<std::string, Plan> plans_;
};

}  // namespace gpuwhy::resnet
