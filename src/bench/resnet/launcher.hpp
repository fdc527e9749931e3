// Enqueues the training kernels.
#pragma once

#include "bench/harness/device.hpp"
#include "bench/resnet/kernels/arguments.hpp"

namespace gpuwhy::resnet {

class Launcher {
 public:
  Launcher(const compute::Device& of, compute::Element values);

  const compute::Device& device;
  const compute::Element type;

  // Sums are added to what is there.
  void sum_channels(Shape shape, const Norm& norm) const;
  void normalise(const Layer& layer, Join join) const;
  void normalise_back(const Layer& layer, Join join) const;
  void fold(const Fold& of) const;
  void fold_back(const Fold& of) const;
  void relu_back(const Layer& layer) const;
  void subsample(const Subsample& of) const;
  void subsample_back(const Subsample& of) const;
  void add_slices(const Slices& of) const;
  void normalise_and_pool(const Pool& pool) const;
  void pool_back(const Pool& pool) const;
  void average(const Average& of) const;
  void average_back(const Average& of) const;
  void softmax_loss(const Loss& loss, unsigned images) const;
  void update(const Update& of) const;
  void round_filters(const Rounding& of) const;
  void draw(const Draw& wanted, compute::Element values) const;

 private:
  CUfunction find(std::string_view name, compute::Element values) const;
  // As many as the GPU holds at once.
  unsigned wave_of(CUfunction kernel) const;
  template <class Argument>
  void sweep(std::string_view name, Shape shape, const Argument& argument) const;
  template <class Argument>
  void fill_gpu(CUfunction kernel, const Argument& argument) const;

  CUmodule module_;
};

}  // namespace gpuwhy::resnet
