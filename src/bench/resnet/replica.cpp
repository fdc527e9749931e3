#include "bench/resnet/replica.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/text.hpp"

namespace gpuwhy::resnet {
namespace {

// For cuDNN's kernels, which load later, and the graph.
constexpr std::size_t kSpareBytes = 256 << 20;
// What is left of a deviation of 1 after the cut at 2.
constexpr float kCutDeviation = 0.87962566F;

Network fitting_network(const compute::Device& device, const Model& model) {
  Network network(model);
  const std::size_t free = device.free_bytes();
  if (network.bytes() + kSpareBytes <= free) return network;
  const int batch = largest_batch(model, free - std::min(free, 2 * kSpareBytes));
  throw UserError(fmt::format(
      "a batch of {} needs {}, and the {} has {} free. {}", model.batch,
      format_bytes(network.bytes() + kSpareBytes), device.facts.name, format_bytes(free),
      batch > 0 ? fmt::format("Use --batch_size={}.", batch)
                : "No batch fits; gpuwhy status shows what holds its memory."));
}

}  // namespace

Replica::Replica(const compute::Device& device, Settings settings, const Model& model)
    : device_(device),
      settings_(std::move(settings)),
      kernels_(device, model.type),
      cudnn_(device, model.type),
      network_(fitting_network(device, model)),
      tensors_(network_, !settings_.forward_only),
      workspace_(network_.workspace_bytes()),
      convolutions_(kernels_, cudnn_, workspace_),
      blocks_(tensors_, kernels_, convolutions_, workspace_) {}

int Replica::tune(const EngineCache& cache, const TuningProgress& progress) {
  const std::vector<Task> tasks = tensors_.tasks();
  const std::vector<Task> unknown = convolutions_.restore(tasks, cache);
  if (!unknown.empty() || blocks_.needs_tuning(cache)) {
    // Zeros would draw less power than training does, and favour other engines.
    kernels_.draw({tensors_.at(0), network_.arena_bytes / size_of(kernels_.type), 0, 0, 1},
                  kernels_.type);
    draw(0);
    convolutions_.tune(unknown, cache, progress);
  }
  blocks_.tune(cache, progress);
  return static_cast<int>(
      std::ranges::count_if(tasks, [&](const Task& task) { return convolutions_.is_fused(task); }));
}

void Replica::capture(const Communicator* others, std::size_t bucket) {
  const auto enqueue_step = [&] {
    device_.fill(tensors_.tallies, 0);
    enqueue_forward();
    if (!tensors_.is_training) return;
    enqueue_backward(others, bucket);
    enqueue_update();
  };
  // One step on whatever the memory holds lets cuDNN and NCCL load and allocate outside the
  // capture.
  device_.fill(tensors_.labels, 0);
  enqueue_step();
  device_.wait();
  graph_.emplace(device_, enqueue_step);
}

void Replica::draw(int rank) {
  compute::Count seed = static_cast<compute::Count>(settings_.tf_random_seed) << 16;
  const auto draw_filters = [&](const Unit& unit, std::size_t count, float deviation) {
    const Convolution& of = unit.convolution;
    kernels_.draw({tensors_.weights.as<float>() + unit.filters, count, seed++, 0,
                   deviation / std::sqrt(static_cast<float>(of.fan_in())), &unit == &network_.stem},
                  Element::fp32);
  };
  for (const compute::Buffer* zeros : {&tensors_.weights, &tensors_.velocity, &tensors_.moving})
    device_.fill(*zeros, 0);
  for (const Unit* unit : network_.units()) {
    const std::size_t channels = unit->convolution.filters;
    draw_filters(*unit, unit->convolution.filter_count(), 1 / kCutDeviation);
    device_.fill(tensors_.norm_parameters() + unit->norm, channels, 1);
    device_.fill(tensors_.moving.as<float>() + unit->norm + channels, channels, 1);
  }
  draw_filters(network_.classifier,
               std::size_t{kClasses} * network_.classifier.convolution.channels, 1);
  round_filters();
  const Convolution& stem = network_.stem.convolution;
  const compute::Count values = compute::Count{1} * stem.batch * stem.side * stem.side * 4;
  kernels_.draw({tensors_.at(network_.stem.input), values, seed + rank, 127, 60, true},
                kernels_.type);
  device_.wait();
}

void Replica::round_filters() const {
  if (tensors_.rounded_filters() == nullptr) return;
  kernels_.round_filters({tensors_.weights.as<float>(), tensors_.rounded_filters(),
                          static_cast<unsigned>(network_.filter_count)});
}

void Replica::enqueue_forward() const {
  convolutions_.enqueue(tensors_.forward(network_.stem));
  kernels_.normalise_and_pool(tensors_.pool(nullptr));
  for (const Block& block : network_.blocks) blocks_.enqueue_forward(block);
  kernels_.average(tensors_.average());
  convolutions_.enqueue(tensors_.forward(network_.classifier));
  const int images = network_.model.batch;
  kernels_.softmax_loss({tensors_.at(network_.classifier.raw), tensors_.bias(),
                         tensors_.other_gradients(), tensors_.labels.as<int>(),
                         static_cast<float>(settings_.loss_scale() / images), tensors_.totals()},
                        images);
}

void Replica::enqueue_backward(const Communicator* others, std::size_t bucket) const {
  // The filters are stored in the order of the forward pass.
  std::size_t averaged_from = network_.filter_count;
  const auto average_from = [&](const Unit& unit) {
    others->enqueue_average({tensors_.filter_gradient(unit).filters,
                             std::exchange(averaged_from, unit.filters) - unit.filters,
                             kernels_.type});
  };
  blocks_.convolve_back(network_.classifier, network_.classifier.input);
  kernels_.average_back(tensors_.average());
  const void* bypassed = nullptr;
  for (auto block = network_.blocks.rbegin(); block != network_.blocks.rend(); ++block) {
    bypassed = blocks_.enqueue_backward(*block, bypassed);
    if (others != nullptr && averaged_from - block->first.filters >= bucket)
      average_from(block->first);
  }
  kernels_.pool_back(tensors_.pool(bypassed));
  convolutions_.enqueue(tensors_.filter_gradient(network_.stem));
  if (others == nullptr) return;
  average_from(network_.stem);
  others->enqueue_average({tensors_.other_gradients(), tensors_.other_count(), Element::fp32});
  others->enqueue_wait();
}

void Replica::enqueue_update() const {
  const auto momentum = static_cast<float>(settings_.used_momentum());
  kernels_.update({.filters = static_cast<unsigned>(network_.filter_count),
                   .decayed = static_cast<unsigned>(network_.filter_count + kPaddedClasses),
                   .count = static_cast<unsigned>(network_.parameter_count()),
                   .weights = tensors_.weights.as<float>(),
                   .velocity = momentum > 0 ? tensors_.velocity.as<float>() : nullptr,
                   .rounded_filters = tensors_.rounded_filters(),
                   .filter_gradients = tensors_.filter_gradients.as<void>(),
                   .other_gradients = tensors_.other_gradients(),
                   .rate = tensors_.rate.as<float>(),
                   .momentum = momentum,
                   .decay = static_cast<float>(settings_.weight_decay),
                   .unscale = static_cast<float>(1 / settings_.loss_scale()),
                   .totals = tensors_.totals()});
}

Scores Replica::step(std::span<const int> labels, double learning_rate) const {
  device_.upload(tensors_.labels.as<void>(), std::as_bytes(labels));
  device_.fill(tensors_.rate, static_cast<float>(learning_rate));
  graph_.value().launch();
  const Totals totals = device_.download(tensors_.totals(), 1).front();
  const double images = network_.model.batch;
  return {totals.cross_entropy / images + settings_.weight_decay * totals.squared_weights / 2,
          totals.top_1 / images, totals.top_5 / images};
}

}  // namespace gpuwhy::resnet
