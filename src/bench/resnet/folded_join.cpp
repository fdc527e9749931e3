#include "bench/resnet/folded_join.hpp"

#include <cmath>

namespace gpuwhy::resnet {
namespace {

// The first half of a raw output's room takes a tensor of the input's size, and the second what
// the backward pass needs of the forward one.
struct Rooms {
  explicit Rooms(const Convolution& of)
      : moments(of.output_count()),
        folded(moments + 4 * of.filter_count()),
        statistics(folded + 2 * of.filter_count()),
        bias(statistics + std::size_t{8} * of.filters),
        fits(bias + std::size_t{2} * of.filters <= 2 * of.output_count()) {}

  std::size_t moments, folded, statistics, bias;
  bool fits;
};

}  // namespace

bool FoldedJoin::is_possible(const Tensors& tensors, const Block& block) {
  return tensors.is_training && tensors.network.model.type == Element::fp16 &&
         Rooms(block.projection.value_or(block.third).convolution).fits;
}

FoldedJoin::FoldedJoin(const Tensors& tensors, const Block& block, const Launcher& kernels,
                       const Matmuls& matmuls, char* scratch)
    : tensors_(tensors),
      block_(block),
      kernels_(kernels),
      matmuls_(matmuls),
      third_(part_for(block.third, scratch)) {
  if (block.projection) projection_ = part_for(*block.projection, scratch);
  third_.output.addend = tensors.at(block.projection ? block.third.output : block.first.input);
  third_.output.mask = tensors.at(block.mask);
}

FoldedJoin::Part FoldedJoin::part_for(const Unit& unit, char* scratch) const {
  const Convolution& of = unit.convolution;
  const std::size_t rows = of.output_rows();
  const std::size_t filters = of.filters;
  const std::size_t channels = of.channels;
  const Rooms rooms(of);
  const auto floats_at = [&](std::size_t room) {
    return static_cast<float*>(tensors_.at(unit.raw + room));
  };
  void* input = tensors_.at(of.stride > 1 ? unit.raw : unit.input);
  // The first unit still needs a projection's input.
  void* input_gradient = &unit == &block_.third ? input : tensors_.at(unit.raw);
  void* output = tensors_.at(block_.third.output);
  void* corrected = tensors_.at(block_.third.raw);
  char* correction = scratch + (13 << 20);
  const Task plain = tensors_.filter_gradient(unit);
  const Fold fold{.filters = static_cast<unsigned>(filters),
                  .channels = static_cast<unsigned>(channels),
                  .norm = tensors_.norm(unit),
                  .weights = tensors_.weights.as<float>() + unit.filters,
                  .moments = floats_at(rooms.moments),
                  .statistics = floats_at(rooms.statistics),
                  .folded = floats_at(rooms.folded),
                  .bias = floats_at(rooms.bias),
                  .gradient_sums = tensors_.norm(block_.third).gradients + filters,
                  .cross = reinterpret_cast<float*>(scratch),
                  .filter_gradients = plain.filters,
                  .slopes = scratch + (8 << 20),
                  .boost = std::sqrt(static_cast<float>(rows))};
  constexpr Element kHalf = Element::fp16, kFloat = Element::fp32;
  Part part{
      .fold = fold,
      .gram = {channels, channels, rows, {input, true}, {input}, scratch, kHalf, kFloat},
      .moments =
          {filters, channels, channels, {fold.weights}, {scratch}, fold.moments, kFloat, kFloat},
      .output = {rows, filters, channels, {input}, {fold.folded, true}, output},
      .cross = {filters, channels, rows, {output, true}, {input}, scratch, kHalf, kFloat},
      .correction = {channels + kPack,
                     channels,
                     filters,
                     {fold.slopes, true},
                     {tensors_.filters(unit)},
                     correction},
      .corrected = {rows, channels, channels, {input}, {correction}, corrected},
      .input_gradient = {rows, channels, filters, {output}, {fold.folded}, input_gradient}};
  part.output.bias = fold.bias;
  part.corrected.bias = correction + size_of(kHalf) * channels * channels;
  // The small term comes first, as adding it to a rounded number would lose it.
  part.input_gradient.addend = corrected;
  part.input_gradient.weight = 1 / fold.boost;
  return part;
}

std::vector<Matmul> FoldedJoin::matmuls() const {
  std::vector<Matmul> all;
  for (const std::optional<Part>& part : {std::optional(third_), projection_}) {
    if (!part) continue;
    all.insert(all.end(), {part->gram, part->moments, part->output, part->cross, part->correction,
                           part->corrected, part->input_gradient});
  }
  return all;
}

Subsample FoldedJoin::subsample() const {
  const Unit& unit = block_.projection.value();
  const Norm norm = tensors_.norm(unit);
  return {{norm.count, static_cast<unsigned>(unit.convolution.channels)},
          static_cast<unsigned>(unit.convolution.output_side()),
          tensors_.at(unit.input),
          tensors_.at(unit.raw),
          norm.sums};
}

void FoldedJoin::enqueue_forward(const Part& part) const {
  matmuls_.enqueue(part.gram);
  matmuls_.enqueue(part.moments);
  kernels_.fold(part.fold);
  matmuls_.enqueue(part.output);
}

void FoldedJoin::enqueue_forward() const {
  if (projection_) {
    const Subsample input = subsample();
    if (block_.projection.value().convolution.stride > 1) {
      kernels_.subsample(input);
    } else {
      kernels_.sum_channels(input.shape, {.input = input.whole, .sums = input.sums});
    }
    enqueue_forward(*projection_);
  }
  Layer second = tensors_.layer(block_.second);
  second.output_sums = third_.fold.norm.sums;
  kernels_.normalise(second, Join::none);
  enqueue_forward(third_);
}

void FoldedJoin::enqueue_backward(const Part& part) const {
  matmuls_.enqueue(part.cross);
  kernels_.fold_back(part.fold);
  for (const Matmul* matmul : {&part.correction, &part.corrected, &part.input_gradient})
    matmuls_.enqueue(*matmul);
}

void FoldedJoin::enqueue_backward(const void* bypassed) const {
  kernels_.relu_back(tensors_.join(block_, bypassed));
  if (projection_) enqueue_backward(*projection_);
  enqueue_backward(third_);
}

const void* FoldedJoin::enqueue_shortcut_back() const {
  if (!block_.projection) return tensors_.at(block_.third.output);
  if (block_.projection->convolution.stride == 1) return tensors_.at(block_.projection->raw);
  kernels_.subsample_back(subsample());
  return nullptr;
}

}  // namespace gpuwhy::resnet
