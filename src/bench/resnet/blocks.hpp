// Enqueues the residual blocks, each with its join folded or plain, whichever was timed as faster.
#pragma once

#include "bench/resnet/convolutions.hpp"
#include "bench/resnet/folded_join.hpp"

namespace gpuwhy::resnet {

// Under which the cache has 1 for a folded join, and 0 for a plain one.
std::string folding_key(const Block& block);

class Blocks {
 public:
  Blocks(const Tensors& tensors, const Launcher& kernels, const Convolutions& convolutions,
         const compute::Buffer& workspace);

  bool needs_tuning(const EngineCache& cache) const;
  // After the convolutions' own tuning. It spoils the tensors.
  void tune(const EngineCache& cache, const TuningProgress& progress);
  int folded_count() const { return static_cast<int>(folded_.size()); }

  void enqueue_forward(const Block& block) const;
  // Part of a gradient comes along a shortcut. This takes that of the block's output, and gives
  // that of its input. Either may be null.
  const void* enqueue_backward(const Block& block, const void* bypassed) const;
  // Writes the input's gradient at `into`.
  void convolve_back(const Unit& unit, std::size_t into) const;

 private:
  bool fold(const Block& block, const EngineCache& cache);
  double seconds_of(const Block& block) const;

  const Tensors& tensors_;
  const Launcher& kernels_;
  const Convolutions& convolutions_;
  Matmuls matmuls_;
  char* scratch_;
  std::map<const Block*, FoldedJoin> folded_;
};

}  // namespace gpuwhy::resnet
