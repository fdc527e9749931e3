// The kernels of a folded join, which folded_join.hpp explains. Those that take a Fold have one
// block for each filter.
#pragma once

#include "bench/resnet/kernels/norm.hpp"

namespace gpuwhy::resnet {

__device__ inline float2 sum_over_block(float2 own) {
  __shared__ float2 parts[kFoldThreads];
  parts[threadIdx.x] = own;
  __syncthreads();
  float2 total{};
  for (const float2& part : parts) total = {total.x + part.x, total.y + part.y};
  return total;
}

// With the pack's place among one filter's values, and among all filters'.
template <class Visit>
__device__ void each_pack(const Fold& of, const Visit& visit) {
  const unsigned packs = of.channels / kPack;
  for (unsigned pack = threadIdx.x; pack < packs; pack += kFoldThreads)
    visit(pack, blockIdx.x * packs + pack);
}

__device__ inline float dot(const Pack<float>& left, const Pack<float>& right) {
  float sum = 0;
#pragma unroll
  for (unsigned i = 0; i < kPack; ++i) sum += left[i] * right[i];
  return sum;
}

template <class T>
__device__ Pack<T> times(float factor, const Pack<float>& values) {
  Pack<T> made;
#pragma unroll
  for (unsigned i = 0; i < kPack; ++i) made.set(i, factor * values[i]);
  return made;
}

template <class T>
__device__ void fold(const Fold& of) {
  const unsigned own = blockIdx.x;
  const unsigned second = of.filters + own;
  float2 sums{};
  each_pack(of, [&](unsigned pack, unsigned at) {
    const Pack<float> weights = load<float>(of.weights, at);
    sums.x += dot(weights, load<float>(of.norm.sums, pack));
    sums.y += dot(weights, load<float>(of.moments, at));
  });
  sums = sum_over_block(sums);
  const auto count = static_cast<float>(of.norm.count);
  const float mean = sums.x / count;
  const float variance = relu(fmaf(-mean, mean, sums.y / count));
  const float inverse_deviation = rsqrtf(variance + kEpsilon);
  const float scale = of.norm.parameters[own] * inverse_deviation;
  each_pack(of, [&](unsigned, unsigned at) {
    store(of.folded, at, times<T>(scale, load<float>(of.weights, at)));
  });
  if (threadIdx.x > 0) return;
  static_cast<T*>(of.bias)[own] = static_cast<T>(fmaf(-mean, scale, of.norm.parameters[second]));
  of.statistics[own] = mean;
  of.statistics[second] = inverse_deviation;
  of.norm.moving[own] = moved(of.norm.moving[own], mean);
  of.norm.moving[second] = moved(of.norm.moving[second], unbiased(variance, of.norm));
}

template <class T>
__device__ void fold_back(const Fold& of) {
  const unsigned own = blockIdx.x;
  const unsigned second = of.filters + own;
  const float gradient_sum = of.gradient_sums[own];
  float2 sums{};
  each_pack(of, [&](unsigned, unsigned at) {
    sums.x += dot(load<float>(of.weights, at), load<float>(of.cross, at));
  });
  const float mean = of.statistics[own];
  const float inverse_deviation = of.statistics[second];
  const float of_gamma = inverse_deviation * fmaf(-mean, gradient_sum, sum_over_block(sums).x);
  // As in Slopes.
  const float scale = of.norm.parameters[own] * inverse_deviation;
  const float each = -scale / static_cast<float>(of.norm.count);
  const float of_input = each * inverse_deviation * of_gamma;
  const float constant = each * gradient_sum - of_input * mean;
  each_pack(of, [&](unsigned pack, unsigned at) {
    const Pack<float> cross = load<float>(of.cross, at);
    const Pack<float> moments = load<float>(of.moments, at);
    const Pack<float> input_sums = load<float>(of.norm.sums, pack);
    Pack<T> gradient;
#pragma unroll
    for (unsigned i = 0; i < kPack; ++i)
      gradient.set(i, scale * cross[i] + of_input * moments[i] + constant * input_sums[i]);
    store(of.filter_gradients, at, gradient);
    store(of.slopes, at + own, times<T>(of.boost * of_input, load<float>(of.weights, at)));
  });
  if (threadIdx.x > 0) return;
  store(of.slopes, (own + 1) * (of.channels / kPack + 1) - 1,
        times<T>(of.boost, Pack<float>{{constant}}));
  of.norm.gradients[own] = of_gamma;
  of.norm.gradients[second] = gradient_sum;
}

// Leaves the gradient from before the ReLU in `output`, and its sums as beta's gradient. The mask
// is cuBLAS's, in the order of the values.
template <class T>
__device__ void relu_back(const Layer& layer) {
  const Shape shape = layer.shape;
  Pack<float> sums[1]{};
  const auto read = [&](unsigned row) {
    const unsigned at = pack_at(shape, row);
    Row<T> got{};
    got.gradient = load<T>(layer.output, at);
    if (layer.addend != nullptr) got.addend = load<T>(layer.addend, at);
    got.mask = layer.mask[at];
    return got;
  };
  sweep<4, Direction::backwards>(shape, read, [&](unsigned row, const Row<T>& got) {
    Pack<T> passed;
#pragma unroll
    for (unsigned i = 0; i < kPack; ++i) {
      passed.set(i, (got.mask >> i & 1) > 0 ? got.gradient[i] + got.addend[i] : 0);
      sums[0].values[i] += passed[i];
    }
    store(layer.output, pack_at(shape, row), passed);
  });
  add_up(shape, sums, [&](unsigned) { return layer.norm.gradients + shape.channels; });
}

__device__ inline unsigned pack_in_whole(const Subsample& of, unsigned row) {
  return pack_at(of.shape, 4 * row - 2 * (row % of.side));
}

template <class T>
__device__ void subsample(const Subsample& of) {
  Pack<float> sums[1]{};
  sweep<4, Direction::forwards>(
      of.shape, [&](unsigned row) { return load<T>(of.whole, pack_in_whole(of, row)); },
      [&](unsigned row, const Pack<T>& got) {
#pragma unroll
        for (unsigned i = 0; i < kPack; ++i) sums[0].values[i] += got[i];
        store(of.part, pack_at(of.shape, row), got);
      });
  add_up(of.shape, sums, [&](unsigned) { return of.sums; });
}

// Adds the part's gradient to the whole's.
template <class T>
__device__ void subsample_back(const Subsample& of) {
  const auto read = [&](unsigned row) {
    Row<T> got{};
    got.gradient = load<T>(of.whole, pack_in_whole(of, row));
    got.addend = load<T>(of.part, pack_at(of.shape, row));
    return got;
  };
  sweep<4, Direction::backwards>(of.shape, read, [&](unsigned row, const Row<T>& got) {
    Pack<T> sum;
#pragma unroll
    for (unsigned i = 0; i < kPack; ++i) sum.set(i, got.gradient[i] + got.addend[i]);
    store(of.whole, pack_in_whole(of, row), sum);
  });
}

// Each of a block's warps adds up some of the slices, for the same 32 values.
template <class>
__device__ void add_slices(const Slices& of) {
  __shared__ float parts[kThreads];
  const unsigned value = blockIdx.x * kFoldThreads + threadIdx.x % kFoldThreads;
  float sum = 0;
  for (unsigned slice = threadIdx.x / kFoldThreads; slice < of.slices;
       slice += kThreads / kFoldThreads)
    sum += of.parts[slice * of.count + value];
  parts[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= kFoldThreads) return;
  for (unsigned other = threadIdx.x + kFoldThreads; other < kThreads; other += kFoldThreads)
    sum += parts[other];
  of.sums[value] = sum;
}

}  // namespace gpuwhy::resnet
