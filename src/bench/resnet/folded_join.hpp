// The end of a block, with each norm folded into the 1x1 convolution before it. The convolution's
// raw output, four times as large as its input, is then never stored.
//
// With the input X and the filters W, that output is X Wᵀ. Its batch statistics follow exactly from
// X's sums and from XᵀX, which is small. So one matmul convolves, normalises, adds and applies the
// ReLU. Going back from G, the raw output's gradient is a G + b X Wᵀ + c, with a, b and c for each
// filter, and so:
//
//   W's gradient = a GᵀX + b W XᵀX + c ΣX
//   X's gradient = G (a W) + X (Wᵀ b W) + c W
#pragma once

#include "bench/resnet/matmuls.hpp"
#include "bench/resnet/tensors.hpp"

namespace gpuwhy::resnet {

class FoldedJoin {
 public:
  static constexpr std::size_t kScratchBytes = 16 << 20;

  // The small matrices lie where the raw outputs would, and a small batch leaves too little room.
  static bool is_possible(const Tensors& tensors, const Block& block);

  // Nothing stays in `scratch` between calls.
  FoldedJoin(const Tensors& tensors, const Block& block, const Launcher& kernels,
             const Matmuls& matmuls, char* scratch);

  std::vector<Matmul> matmuls() const;

  // From the second unit's raw output to the block's.
  void enqueue_forward() const;
  // To the gradient of the second unit's output. `bypassed` is more of the block's gradient, or
  // null.
  void enqueue_backward(const void* bypassed) const;
  // Once the first unit has given its input's gradient. Returns what is still to be added, or null.
  const void* enqueue_shortcut_back() const;

 private:
  struct Part {
    Fold fold;
    Matmul gram, moments, output, cross, correction, corrected, input_gradient;
  };

  Part part_for(const Unit& unit, char* scratch) const;
  Subsample subsample() const;
  void enqueue_forward(const Part& part) const;
  void enqueue_backward(const Part& part) const;

  const Tensors& tensors_;
  const Block& block_;
  const Launcher& kernels_;
  const Matmuls& matmuls_;
  Part third_;
  std::optional<Part> projection_;
};

}  // namespace gpuwhy::resnet
