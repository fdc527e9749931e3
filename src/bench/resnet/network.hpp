// ResNet-50 on paper: its layers, and the place of each parameter and tensor. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/harness/elements.hpp"

namespace gpuwhy::resnet {

using compute::Element;

constexpr std::size_t kLeastWorkspaceBytes = 64 << 20;

struct Model {
  // The stride is on a block's 3x3 convolution, not on its first.
  bool is_v1_5 = false;
  Element type = Element::fp32;
  int batch = 64;
  int image_side = 224;  // a multiple of 32
};

// Channels last, square, and padded by half the window.
struct Convolution {
  int batch, side, channels, filters, window, stride;

  int output_side() const { return side / stride; }
  std::size_t output_rows() const { return std::size_t{1} * batch * output_side() * output_side(); }
  std::size_t output_count() const { return output_rows() * filters; }
  std::size_t filter_count() const { return std::size_t{1} * filters * window * window * channels; }
  // The fourth channel of an image is padding.
  int fan_in() const { return window * window * (channels == 4 ? 3 : channels); }
};

// A convolution and the batch norm after it. `input`, `raw` and `output` are offsets in the arena.
// Going back, each one's gradient replaces it, so gradients need no room of their own.
struct Unit {
  std::string name;
  Convolution convolution;
  std::size_t filters = 0;  // among all filters' values
  std::size_t norm = 0;     // in any array with two values for each channel of each norm
  std::size_t input = 0, raw = 0, output = 0;
};

struct Block {
  Unit first, second, third;
  std::optional<Unit> projection;
  std::size_t mask = 0;
};

struct Network {
  explicit Network(const Model& of);

  Model model;
  Unit stem;
  std::size_t winners = 0, places = 0, stem_mask = 0;  // for the stem's pool
  std::vector<Block> blocks;
  // A 1x1 convolution on one pixel, with a bias and no norm.
  Unit classifier;

  std::size_t filter_count = 0, norm_count = 0;
  std::size_t arena_bytes = 0;

  // Those with a norm, in order.
  std::vector<const Unit*> units() const;
  std::size_t parameter_count() const;
  // The most that cuDNN may ask for.
  std::size_t workspace_bytes() const;
  // All that one GPU allocates.
  std::size_t bytes() const;
  double forward_flop_per_image() const;
};

// The largest that fits: a multiple of 8 if one does, and 0 if none.
int largest_batch(Model model, std::size_t bytes);

}  // namespace gpuwhy::resnet
