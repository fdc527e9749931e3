// A network's memory on one GPU, and the parts of it that each kernel and convolution takes.
#pragma once

#include "bench/resnet/cudnn.hpp"
#include "bench/resnet/launcher.hpp"

namespace gpuwhy::resnet {

class Tensors {
 public:
  Tensors(const Network& of, bool training);

  const Network& network;
  const bool is_training;
  const compute::Buffer arena, weights, velocity, filter_gradients, moving, labels, rate;
  // All that a step adds to, so that one call clears it: the totals, the gradients of the bias and
  // the norms, and the norms' sums.
  const compute::Buffer tallies;

  void* at(std::size_t offset) const { return arena.as<char>() + offset; }
  float* bias() const { return weights.as<float>() + network.filter_count; }
  float* norm_parameters() const { return bias() + kPaddedClasses; }
  // Null in fp32.
  void* rounded_filters() const { return rounded_ ? rounded_->as<void>() : nullptr; }
  Totals* totals() const { return tallies.as<Totals>(); }
  float* other_gradients() const { return tallies.as<float>() + kTotalsRoom; }
  std::size_t other_count() const { return kPaddedClasses + network.norm_count; }

  Task forward(const Unit& unit) const;
  Task filter_gradient(const Unit& unit) const;
  Task input_gradient(const Unit& unit, std::size_t into) const;
  // Each of those that a step runs.
  std::vector<Task> tasks() const;

  Norm norm(const Unit& unit) const;
  void* filters(const Unit& unit) const;
  Layer layer(const Unit& unit) const;
  Layer join(const Block& block, const void* addend) const;
  Pool pool(const void* addend) const;
  Average average() const;

 private:
  static constexpr std::size_t kTotalsRoom = 16;

  std::optional<compute::Buffer> rounded_;
};

}  // namespace gpuwhy::resnet
