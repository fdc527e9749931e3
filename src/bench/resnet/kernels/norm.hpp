// Batch norm with the add and the ReLU after it. Each direction has one pass that sums and one that
// applies. Every thread works its factors out from the sums, which saves a kernel between the two.
#pragma once

#include "bench/resnet/kernels/sweep.hpp"

namespace gpuwhy::resnet {

// Of the thread's own channels.
struct Factors {
  Pack<float> mean, variance, inverse_deviation, scale, shift;

  __device__ float operator()(unsigned i, float value) const {
    return fmaf(value, scale[i], shift[i]);
  }
};

struct Pair {
  Pack<float> first, second;
};

__device__ inline Pair pair_in(const float* array, Shape shape) {
  return {load<float>(array, own_pack(shape)),
          load<float>(array + shape.channels, own_pack(shape))};
}

__device__ inline Factors factors_of(const Norm& norm, Shape shape) {
  const bool is_training = norm.sums != nullptr;
  const Pair parameters = pair_in(norm.parameters, shape);
  const Pair known = pair_in(is_training ? norm.sums : norm.moving, shape);
  const float each = 1 / static_cast<float>(norm.count);
  Factors made;
#pragma unroll
  for (unsigned i = 0; i < kPack; ++i) {
    const float mean = is_training ? known.first[i] * each : known.first[i];
    const float variance =
        is_training ? fmaf(-mean, mean, known.second[i] * each) : known.second[i];
    made.mean.set(i, mean);
    made.variance.set(i, variance < 0 ? 0 : variance);
    made.inverse_deviation.set(i, rsqrtf(made.variance[i] + kEpsilon));
    made.scale.set(i, parameters.first[i] * made.inverse_deviation[i]);
    made.shift.set(i, fmaf(-mean, made.scale[i], parameters.second[i]));
  }
  return made;
}

__device__ inline float moved(float moving, float current) {
  return kMovingDecay * moving + (1 - kMovingDecay) * current;
}

__device__ inline float unbiased(float variance, const Norm& norm) {
  return variance * (static_cast<float>(norm.count) / fmaxf(norm.count - 1.0F, 1));
}

// As factors_of, and one thread for each pack also updates the moving statistics.
__device__ inline Factors begin_forward(const Norm& norm, Shape shape) {
  const Factors factors = factors_of(norm, shape);
  if (norm.sums == nullptr || blockIdx.x >= shape.channels / kTile || threadIdx.x >= kLanes)
    return factors;
  Pair moving = pair_in(norm.moving, shape);
#pragma unroll
  for (unsigned i = 0; i < kPack; ++i) {
    moving.first.set(i, moved(moving.first[i], factors.mean[i]));
    moving.second.set(i, moved(moving.second[i], unbiased(factors.variance[i], norm)));
  }
  store(norm.moving, own_pack(shape), moving.first);
  store(norm.moving + shape.channels, own_pack(shape), moving.second);
  return factors;
}

// fmaxf would hide a NaN.
__device__ inline float relu(float value) { return value < 0 ? 0 : value; }

// The input's gradient is linear in the output's and in the input.
struct Slopes {
  Pack<float> of_gradient, of_input, constant;

  __device__ float operator()(unsigned i, float gradient, float input) const {
    return fmaf(gradient, of_gradient[i], fmaf(input, of_input[i], constant[i]));
  }
};

__device__ inline Slopes slopes_of(const Norm& norm, Shape shape, const Factors& factors) {
  const Pair gradients = pair_in(norm.gradients, shape);
  Slopes made{factors.scale};
#pragma unroll
  for (unsigned i = 0; i < kPack; ++i) {
    const float each = -factors.scale[i] / static_cast<float>(norm.count);
    made.of_input.set(i, each * factors.inverse_deviation[i] * gradients.first[i]);
    made.constant.set(i, each * gradients.second[i] - made.of_input[i] * factors.mean[i]);
  }
  return made;
}

// One row of what a pass reads. What it does not use costs nothing.
template <class T>
struct Row {
  Pack<T> input, projected, gradient, addend;
  unsigned mask;
};

template <class T>
__device__ void sum_channels(const Layer& layer) {
  const Shape shape = layer.shape;
  Pack<float> sums[2]{};
  sweep<4, Direction::backwards>(
      shape, [&](unsigned row) { return load<T>(layer.norm.input, pack_at(shape, row)); },
      [&](unsigned, const Pack<T>& input) {
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i) {
          sums[0].values[i] += input[i];
          sums[1].values[i] += input[i] * input[i];
        }
      });
  add_up(shape, sums, [&](unsigned kind) { return layer.norm.sums + kind * shape.channels; });
}

template <class T, Join kJoin, bool kSums = false>
__device__ void normalise(const Layer& layer) {
  const Shape shape = layer.shape;
  Pack<float> sums[1]{};
  const Factors own = begin_forward(layer.norm, shape);
  const Factors other = kJoin == Join::projection ? begin_forward(layer.projection, shape) : own;
  const auto read = [&](unsigned row) {
    const unsigned at = pack_at(shape, row);
    Row<T> got{load<T>(layer.norm.input, at)};
    if (kJoin == Join::identity) got.addend = load<T>(layer.addend, at);
    if (kJoin == Join::projection) got.projected = load<T>(layer.projection.input, at);
    return got;
  };
  sweep<kJoin == Join::none ? 4 : 2, Direction::forwards>(
      shape, read, [&](unsigned row, const Row<T>& got) {
        Pack<T> output;
        unsigned mask = 0;
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i) {
          float value = own(i, got.input[i]);
          if (kJoin == Join::identity) value += got.addend[i];
          if (kJoin == Join::projection) value += other(i, got.projected[i]);
          mask |= value > 0 ? 1U << i : 0;
          output.set(i, relu(value));
          if (kSums) sums[0].values[i] += output[i];
        }
        store(layer.output, pack_at(shape, row), output);
        if (kJoin != Join::none) layer.mask[mask_at(shape, row)] = static_cast<unsigned char>(mask);
      });
  if (kSums) add_up(shape, sums, [&](unsigned) { return layer.output_sums; });
}

template <class T, Join kJoin>
__device__ Row<T> read_back(const Layer& layer, unsigned row) {
  const unsigned at = pack_at(layer.shape, row);
  Row<T> got{load<T>(layer.norm.input, at)};
  got.gradient = load<T>(layer.output, at);
  if (kJoin == Join::projection) got.projected = load<T>(layer.projection.input, at);
  return got;
}

// Without a join, the input says where the ReLU was open. With one, the whole gradient from before
// the ReLU is left in `output`, since the identity needs it too.
template <class T, Join kJoin>
__device__ void sum_gradients(const Layer& layer) {
  constexpr bool kProjects = kJoin == Join::projection;
  const Shape shape = layer.shape;
  const Factors own = factors_of(layer.norm, shape);
  const Factors other = kProjects ? factors_of(layer.projection, shape) : own;
  Pack<float> sums[kProjects ? 4 : 2]{};
  const auto read = [&](unsigned row) {
    Row<T> got = read_back<T, kJoin>(layer, row);
    if (kJoin != Join::none) {
      if (layer.addend != nullptr) got.addend = load<T>(layer.addend, pack_at(shape, row));
      got.mask = layer.mask[mask_at(shape, row)];
    }
    return got;
  };
  sweep<2, Direction::backwards>(shape, read, [&](unsigned row, const Row<T>& got) {
    Pack<T> passed;
#pragma unroll
    for (unsigned i = 0; i < kPack; ++i) {
      const bool is_open = kJoin == Join::none ? own(i, got.input[i]) > 0 : (got.mask >> i & 1) > 0;
      const float whole = kJoin == Join::none ? got.gradient[i] : got.gradient[i] + got.addend[i];
      const float gradient = is_open ? whole : 0;
      passed.set(i, gradient);
      sums[0].values[i] += gradient * (got.input[i] - own.mean[i]);
      sums[1].values[i] += gradient;
      if constexpr (kProjects) sums[2].values[i] += gradient * (got.projected[i] - other.mean[i]);
    }
    if (kJoin != Join::none) store(layer.output, pack_at(shape, row), passed);
  });
#pragma unroll
  for (unsigned i = 0; i < kPack; ++i) {
    sums[0].values[i] *= own.inverse_deviation[i];
    if constexpr (kProjects) sums[2].values[i] *= other.inverse_deviation[i];
  }
  if constexpr (kProjects) sums[3] = sums[1];
  add_up(shape, sums, [&](unsigned kind) {
    return (kind < 2 ? layer.norm.gradients : layer.projection.gradients) +
           kind % 2 * shape.channels;
  });
}

template <class T, Join kJoin>
__device__ void normalise_back(const Layer& layer) {
  constexpr bool kProjects = kJoin == Join::projection;
  const Shape shape = layer.shape;
  const Factors factors = factors_of(layer.norm, shape);
  const Slopes own = slopes_of(layer.norm, shape, factors);
  const Slopes other =
      kProjects ? slopes_of(layer.projection, shape, factors_of(layer.projection, shape)) : own;
  sweep<2, Direction::forwards>(
      shape, [&](unsigned row) { return read_back<T, kJoin>(layer, row); },
      [&](unsigned row, const Row<T>& got) {
        Pack<T> input;
        Pack<T> projected;
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i) {
          const bool is_open = kJoin != Join::none || factors(i, got.input[i]) > 0;
          const float gradient = is_open ? got.gradient[i] : 0;
          input.set(i, own(i, gradient, got.input[i]));
          if (kProjects) projected.set(i, other(i, gradient, got.projected[i]));
        }
        store(layer.norm.input, pack_at(shape, row), input);
        if (kProjects) store(layer.projection.input, pack_at(shape, row), projected);
      });
}

}  // namespace gpuwhy::resnet
