// A convolution and its two gradients on the host, channels last, as matrix products.
#pragma once

#include <cblas.h>

#include <algorithm>
#include <vector>

namespace fake {

using Floats = std::vector<float>;

struct Convolution {
  int batch, side, channels, filters, window, stride, padding, output_side;

  int rows() const { return batch * output_side * output_side; }
  int patch() const { return window * window * channels; }
  std::size_t input_count() const { return std::size_t{1} * batch * side * side * channels; }

  // With the place of each pixel in the input, and in the matrix of patches.
  template <class Visit>
  void each_pixel(const Visit& visit) const {
    for (int row = 0; row < rows(); ++row) {
      const std::size_t image = row / output_side / output_side;
      for (int tap = 0; tap < window * window; ++tap) {
        const int down = row / output_side % output_side * stride - padding + tap / window;
        const int across = row % output_side * stride - padding + tap % window;
        if (down >= 0 && down < side && across >= 0 && across < side)
          visit(((image * side + down) * side + across) * channels,
                std::size_t{1} * row * patch() + tap * channels);
      }
    }
  }

  Floats patches_of(const Floats& input) const {
    Floats patches(std::size_t{1} * rows() * patch());
    each_pixel([&](std::size_t pixel, std::size_t place) {
      std::copy_n(&input[pixel], channels, &patches[place]);
    });
    return patches;
  }

  static Floats product(const Floats& left, bool left_turned, const Floats& right,
                        bool right_turned, int height, int width, int depth) {
    Floats result(std::size_t{1} * height * width);
    cblas_sgemm(CblasRowMajor, left_turned ? CblasTrans : CblasNoTrans,
                right_turned ? CblasTrans : CblasNoTrans, height, width, depth, 1, left.data(),
                left_turned ? height : depth, right.data(), right_turned ? depth : width, 0,
                result.data(), width);
    return result;
  }

  Floats forward(const Floats& input, const Floats& weights) const {
    return product(patches_of(input), false, weights, true, rows(), filters, patch());
  }

  Floats filter_gradient(const Floats& input, const Floats& output) const {
    return product(output, true, patches_of(input), false, filters, patch(), rows());
  }

  Floats input_gradient(const Floats& weights, const Floats& output) const {
    const Floats patches = product(output, false, weights, false, rows(), patch(), filters);
    Floats input(input_count());
    each_pixel([&](std::size_t pixel, std::size_t place) {
      for (int channel = 0; channel < channels; ++channel)
        input[pixel + channel] += patches[place + channel];
    });
    return input;
  }
};

}  // namespace fake
