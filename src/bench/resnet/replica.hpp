// The network on one GPU, with its step as a CUDA graph.
#pragma once

#include <span>

#include "bench/harness/graph.hpp"
#include "bench/resnet/blocks.hpp"
#include "bench/resnet/communicator.hpp"
#include "bench/resnet/settings.hpp"
#include "bench/resnet/tensors.hpp"

namespace gpuwhy::resnet {

// Means over the batch.
struct Scores {
  double loss = 0;  // with the weights' decay, when training
  double top_1 = 0, top_5 = 0;
};

// Call tune(), capture() and draw(), in that order, and then step().
class Replica {
 public:
  // Throws a UserError that names a batch that fits, if this one does not.
  Replica(const compute::Device& device, Settings settings, const Model& model);

  const Tensors& tensors() const { return tensors_; }
  int folded_joins() const { return blocks_.folded_count(); }

  // Gives the number of convolutions that cuDNN fuses with their norm's sums.
  int tune(const EngineCache& cache, const TuningProgress& progress);
  // With `others`, each step averages its gradients with theirs. They must capture too. The
  // backward pass hands them over each time it has made `bucket` more.
  void capture(const Communicator* others, std::size_t bucket = 4 << 20);
  // The weights from the settings' seed, and this rank's own images.
  void draw(int rank);
  // After the weights have been written from outside.
  void round_filters() const;

  // Waits for its end.
  Scores step(std::span<const int> labels, double learning_rate) const;

 private:
  void enqueue_forward() const;
  void enqueue_backward(const Communicator* others, std::size_t bucket) const;
  void enqueue_update() const;

  const compute::Device& device_;
  const Settings settings_;
  const Launcher kernels_;
  const Cudnn cudnn_;
  const Network network_;
  const Tensors tensors_;
  const compute::Buffer workspace_;
  Convolutions convolutions_;
  Blocks blocks_;
  std::optional<compute::Graph> graph_;
};

}  // namespace gpuwhy::resnet
