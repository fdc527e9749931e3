#include "bench/resnet/network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "bench/resnet/kernels/arguments.hpp"

namespace gpuwhy::resnet {
namespace {

// Hands out places in order.
struct Planner {
  Network& network;

  std::size_t room(std::size_t bytes) const {
    constexpr std::size_t kAlignment = 256;
    const std::size_t start = network.arena_bytes;
    network.arena_bytes += (bytes + kAlignment - 1) / kAlignment * kAlignment;
    return start;
  }

  std::size_t tensor(std::size_t count) const { return room(count * size_of(network.model.type)); }

  Unit convolve(std::string name, std::size_t input, const Convolution& convolution) const {
    Unit unit{std::move(name), convolution, network.filter_count, network.norm_count, input};
    unit.raw = tensor(convolution.output_count());
    network.filter_count += convolution.filter_count();
    return unit;
  }

  Unit normalised(std::string name, std::size_t input, const Convolution& convolution) const {
    Unit unit = convolve(std::move(name), input, convolution);
    network.norm_count += 2 * convolution.filters;
    return unit;
  }

  // The output lies right after the raw values. A projection's input gradient takes both.
  Unit activated(std::string name, std::size_t input, const Convolution& convolution) const {
    Unit unit = normalised(std::move(name), input, convolution);
    unit.output = tensor(convolution.output_count());
    return unit;
  }

  Block block(const std::string& name, std::size_t input, int side, int channels, int width,
              int stride) const {
    const int batch = network.model.batch;
    const int early = network.model.is_v1_5 ? 1 : stride;
    Block made;
    made.first = activated(name + ".first", input, {batch, side, channels, width, 1, early});
    made.second = activated(name + ".second", made.first.output,
                            {batch, side / early, width, width, 3, stride / early});
    made.third = activated(name + ".third", made.second.output,
                           {batch, side / stride, width, 4 * width, 1, 1});
    if (channels != 4 * width) {
      made.projection =
          normalised(name + ".projection", input, {batch, side, channels, 4 * width, 1, stride});
    }
    made.mask = room(made.third.convolution.output_count() / 8);
    return made;
  }
};

}  // namespace

Network::Network(const Model& of) : model(of) {
  const Planner plan{*this};
  const std::size_t images =
      plan.tensor(std::size_t{4} * model.batch * model.image_side * model.image_side);
  stem = plan.normalised("stem", images, {model.batch, model.image_side, 4, 64, 7, 2});
  const std::size_t pooled = stem.convolution.output_count() / 4;
  stem.output = plan.tensor(pooled);
  winners = plan.tensor(pooled);
  places = plan.room(pooled / 2);
  stem_mask = plan.room(pooled / 8);

  std::size_t input = stem.output;
  int side = model.image_side / 4;
  int channels = 64;
  constexpr std::array kDepths{3, 4, 6, 3};
  for (int stage = 0; stage < std::ssize(kDepths); ++stage) {
    for (int index = 0; index < kDepths.at(stage); ++index) {
      const int stride = stage > 0 && index == 0 ? 2 : 1;
      blocks.push_back(plan.block(fmt::format("stage{}.{}", stage, index), input, side, channels,
                                  64 << stage, stride));
      input = blocks.back().third.output;
      side /= stride;
      channels = blocks.back().third.convolution.filters;
    }
  }
  classifier = plan.convolve("classifier", plan.tensor(std::size_t{1} * model.batch * channels),
                             {model.batch, 1, channels, kPaddedClasses, 1, 1});
}

std::vector<const Unit*> Network::units() const {
  std::vector<const Unit*> all{&stem};
  for (const Block& block : blocks) {
    all.insert(all.end(), {&block.first, &block.second, &block.third});
    if (block.projection) all.push_back(&*block.projection);
  }
  return all;
}

std::size_t Network::parameter_count() const { return filter_count + kPaddedClasses + norm_count; }

// The stem's engines may copy the images with 8 channels.
std::size_t Network::workspace_bytes() const {
  const std::size_t copy =
      size_of(model.type) * 8 * model.batch * model.image_side * model.image_side;
  return std::max(copy + (8 << 20), kLeastWorkspaceBytes);
}

// Each parameter has a weight and a velocity in fp32, a gradient, and in fp16 a rounded copy.
std::size_t Network::bytes() const {
  return arena_bytes + workspace_bytes() + 3 * sizeof(float) * parameter_count();
}

double Network::forward_flop_per_image() const {
  double products = 1.0 * kClasses * classifier.convolution.channels;
  for (const Unit* unit : units())
    products += 1.0 * unit->convolution.output_count() / model.batch * unit->convolution.fan_in();
  return 2 * products;
}

int largest_batch(Model model, std::size_t bytes) {
  while (model.batch > 0 && Network(model).bytes() > bytes)
    model.batch = model.batch > 8 ? (model.batch - 1) / 8 * 8 : model.batch - 1;
  return model.batch;
}

}  // namespace gpuwhy::resnet
