// What the host hands to the training kernels. Every pointer is the GPU's, and `void*` is fp16 or
// fp32 as the kernel's name says.
#pragma once

namespace gpuwhy::resnet {

constexpr unsigned kClasses = 1001;
// Tensor cores want multiples of 8.
constexpr unsigned kPaddedClasses = 1008;

// A thread takes a pack of 8 channels, and a block a tile of 64 channels by 32 rows at a time.
constexpr unsigned kPack = 8;
constexpr unsigned kTile = 64;
constexpr unsigned kThreads = 256;
constexpr unsigned kLossThreads = 128;
constexpr unsigned kFoldThreads = 32;

constexpr float kEpsilon = 1e-5F;
constexpr float kMovingDecay = 0.9F;

// Channels last. A row is one pixel of one image.
struct Shape {
  unsigned rows, channels;
};

// One batch norm. Each array has one kind of value for all channels, and then the other.
struct Norm {
  void* input;              // going back, its gradient replaces it
  const float* parameters;  // gamma, beta
  float* sums;              // of values, of squares. Null to use the moving statistics
  float* moving;            // mean, variance
  float* gradients;         // gamma's, beta's
  unsigned count;           // of values in each channel
};

// What is added before the ReLU: nothing, a tensor, or a second batch norm.
enum class Join { none, identity, projection };

struct Layer {
  Shape shape;
  Norm norm, projection;
  void* output;         // going back, it holds its gradient
  const void* addend;   // the identity. Going back, more of the gradient, or null
  unsigned char* mask;  // a bit for each value that passed the ReLU; only with a join
  float* output_sums;   // for each channel, or null; only without a join
};

// A 1x1 convolution and its norm, whose `sums` are here those of the convolution's input.
struct Fold {
  unsigned filters, channels;
  Norm norm;
  const float* weights;
  float* moments;       // W XᵀX
  float* statistics;    // mean, inverse deviation
  void *folded, *bias;  // the filters that normalise too
  // Going back.
  const float* gradient_sums;
  const float* cross;  // GᵀX
  void* filter_gradients;
  void* slopes;  // for each filter b W, and then a pack that starts with c; all times `boost`
  float boost;   // keeps them within fp16's range
};

// Every other pixel, both ways. The shape and the side are the part's.
struct Subsample {
  Shape shape;
  unsigned side;
  void *whole, *part;
  float* sums;
};

struct Slices {
  const float* parts;
  float* sums;
  unsigned slices, count;  // the count is a multiple of 32
};

// Batch norm, ReLU and a 3x3 maximum with stride 2. The layer has the pooled shape.
struct Pool {
  Layer layer;
  unsigned side;     // after pooling
  void* winners;     // the norm's input where each maximum was
  unsigned* places;  // which of the nine that was, in 4 bits each
};

struct Average {
  Shape shape;  // of the means
  unsigned pixels;
  void *values, *means;
};

// Summed over one step.
struct Totals {
  float cross_entropy, top_1, top_5, squared_weights;
};

struct Loss {
  void* logits;  // their gradient replaces them
  const float* bias;
  float* bias_gradients;
  const int* labels;
  float gradient_scale;
  Totals* totals;
};

// The parameters are the filters, then the bias, then those of the norms, which do not decay.
struct Update {
  unsigned filters, decayed, count;
  float* weights;
  float* velocity;        // null without momentum
  void* rounded_filters;  // null in fp32
  const void* filter_gradients;
  const float* other_gradients;
  const float* rate;
  float momentum, decay, unscale;
  Totals* totals;
};

// Normal numbers, cut off at two deviations.
struct Draw {
  void* values;
  unsigned long long count, seed;
  float mean, deviation;
  bool is_padded;  // every fourth is zero
};

struct Rounding {
  const float* from;
  void* to;
  unsigned count;
};

}  // namespace gpuwhy::resnet
