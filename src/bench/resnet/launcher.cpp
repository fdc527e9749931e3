#include "bench/resnet/launcher.hpp"

#include <fmt/format.h>

#include <algorithm>

GPUWHY_EMBED_KERNELS(gpuwhy_training_kernels, GPUWHY_KERNELS)

namespace gpuwhy::resnet {
namespace {

std::string joined(const char* name, Join join) {
  return std::string(name) + (join == Join::none       ? ""
                              : join == Join::identity ? "_identity"
                                                       : "_projection");
}

}  // namespace

Launcher::Launcher(const compute::Device& of, compute::Element values)
    : device(of), type(values), module_(device.load(gpuwhy_training_kernels)) {}

CUfunction Launcher::find(std::string_view name, compute::Element values) const {
  return device.kernel(fmt::format("{}_{}", name, name_of(values)).c_str(), module_);
}

unsigned Launcher::wave_of(CUfunction kernel) const {
  int each = 0;
  CUDA_CHECKED(cuOccupancyMaxActiveBlocksPerMultiprocessor, &each, kernel, kThreads, 0);
  return each * device.facts.multiprocessors;
}

template <class Argument>
void Launcher::sweep(std::string_view name, Shape shape, const Argument& argument) const {
  constexpr unsigned kFewestRows = kThreads * kPack / kTile;
  CUfunction kernel = find(name, type);
  const unsigned tiles = shape.channels / kTile;
  const unsigned slices =
      std::clamp(wave_of(kernel) / tiles, 1U, (shape.rows + kFewestRows - 1) / kFewestRows);
  device.launch(kernel, tiles * slices, kThreads, argument);
}

template <class Argument>
void Launcher::fill_gpu(CUfunction kernel, const Argument& argument) const {
  device.launch(kernel, wave_of(kernel), kThreads, argument);
}

void Launcher::sum_channels(Shape shape, const Norm& norm) const {
  sweep("sum_channels", shape, Layer{shape, norm});
}

void Launcher::normalise(const Layer& layer, Join join) const {
  sweep(layer.output_sums != nullptr ? "normalise_and_sum" : joined("normalise", join), layer.shape,
        layer);
}

void Launcher::normalise_back(const Layer& layer, Join join) const {
  sweep(joined("sum_gradients", join), layer.shape, layer);
  sweep(joined("normalise_back", join), layer.shape, layer);
}

void Launcher::fold(const Fold& of) const {
  device.launch(find("fold", type), of.filters, kFoldThreads, of);
}

void Launcher::fold_back(const Fold& of) const {
  device.launch(find("fold_back", type), of.filters, kFoldThreads, of);
}

void Launcher::relu_back(const Layer& layer) const { sweep("relu_back", layer.shape, layer); }
void Launcher::subsample(const Subsample& of) const { sweep("subsample", of.shape, of); }
void Launcher::subsample_back(const Subsample& of) const { sweep("subsample_back", of.shape, of); }

void Launcher::add_slices(const Slices& of) const {
  device.launch(find("add_slices", type), of.count / kFoldThreads, kThreads, of);
}

void Launcher::normalise_and_pool(const Pool& pool) const {
  sweep("normalise_and_pool", pool.layer.shape, pool);
}

// Only the winners have a gradient, so the sums need a quarter of the pixels.
void Launcher::pool_back(const Pool& pool) const {
  Layer winners = pool.layer;
  winners.norm.input = pool.winners;
  sweep(joined("sum_gradients", Join::identity), winners.shape, winners);
  sweep("pool_back", pool.layer.shape, pool);
}

void Launcher::average(const Average& of) const { sweep("average", of.shape, of); }
void Launcher::average_back(const Average& of) const { sweep("average_back", of.shape, of); }

void Launcher::softmax_loss(const Loss& loss, unsigned images) const {
  device.launch(find("softmax_loss", type), images, kLossThreads, loss);
}

void Launcher::update(const Update& of) const { fill_gpu(find("update", type), of); }
void Launcher::round_filters(const Rounding& of) const {
  fill_gpu(find("round_filters", type), of);
}
void Launcher::draw(const Draw& wanted, compute::Element values) const {
  fill_gpu(find("draw", values), wanted);
}

}  // namespace gpuwhy::resnet
