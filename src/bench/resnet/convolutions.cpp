#include "bench/resnet/convolutions.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace gpuwhy::resnet {
namespace {

// Some engines are compiled as they are built, so the search is bounded by time as well.
constexpr Nanos kTuningTime = 12 * kSecond;
constexpr int kMostEngines = 20;

std::string key_of(const Task& task) { return key_of(task.convolution, task.pass); }

}  // namespace

Convolutions::Convolutions(const Launcher& kernels, const Cudnn& cudnn,
                           const compute::Buffer& workspace)
    : kernels_(kernels), cudnn_(cudnn), workspace_(workspace) {}

std::vector<Task> Convolutions::restore(const std::vector<Task>& tasks, const EngineCache& cache) {
  std::set<std::string> seen;
  std::vector<Task> unknown;
  for (const Task& task : tasks) {
    if (!seen.insert(key_of(task)).second) continue;
    const auto engine = cache.find(cudnn_, task);
    if (engine && engine->workspace_bytes() <= workspace_.size()) {
      engines_.emplace(key_of(task), *engine);
    } else {
      unknown.push_back(task);
    }
  }
  return unknown;
}

void Convolutions::tune(const std::vector<Task>& tasks, const EngineCache& cache,
                        const TuningProgress& progress) {
  const Nanos end = monotonic_now() + kTuningTime;
  for (std::size_t done = 0; done < tasks.size(); ++done) {
    progress(done, tasks.size());
    const Task& task = tasks[done];
    const Nanos began = monotonic_now();
    const Nanos allowed = (end - began) / static_cast<Nanos>(tasks.size() - done);
    const bool has_sums = task.pass == Pass::forward_with_sums;
    auto best = fastest(task, has_sums ? Pass::forward : task.pass, began + allowed);
    // The fusion takes only fp16.
    if (has_sums && kernels_.type == Element::fp16) {
      const auto fused = fastest(task, task.pass, began + allowed * 3 / 2);
      if (fused && (!best || fused->seconds < best->seconds)) best = fused;
    }
    if (!best) {
      throw UserError(fmt::format(
          "cuDNN has no engine for the convolution {}. Try a smaller --batch_size, or another "
          "cuDNN through GPUWHY_CUDNN. CUDNN_LOGLEVEL_DBG=2 makes it say why.",
          key_of(task)));
    }
    engines_.emplace(key_of(task), best->engine);
    cache.keep(task, best->engine);
  }
}

std::optional<Convolutions::Timed> Convolutions::fastest(const Task& task, Pass done_by,
                                                         Nanos until) const {
  std::optional<Timed> best;
  int tried = 0;
  cudnn_.offer(task.convolution, done_by, [&](const Engine& engine) {
    const auto seconds = seconds_of(task, engine);
    if (seconds && (!best || *seconds < best->seconds)) best = {engine, *seconds};
    // A fusion may be done without.
    const bool needs_one = !best && done_by != Pass::forward_with_sums;
    return needs_one || (++tried < kMostEngines && monotonic_now() < until);
  });
  return best;
}

std::optional<double> Convolutions::seconds_of(const Task& task, const Engine& engine) const try {
  constexpr double kLongEnough = 2e-3;
  if (engine.workspace_bytes() > workspace_.size()) return std::nullopt;
  if (engine.pass == Pass::forward_with_sums && !sums_rightly(task, engine)) return std::nullopt;
  const auto run = [&] { enqueue(task, engine); };
  const double once = kernels_.device.seconds_for(run, 1);
  const int repeats = static_cast<int>(std::min(kLongEnough / once, 10.0));
  return repeats < 2 ? once : kernels_.device.seconds_for(run, repeats) / repeats;
} catch (const compute::CudaError&) {
  // An engine may refuse to run. A failure that broke the context is thrown again here.
  kernels_.device.wait();
  return std::nullopt;
}

bool Convolutions::sums_rightly(const Task& task, const Engine& engine) const {
  const std::size_t channels = task.convolution.filters;
  const auto sums_after = [&](const std::function<void()>& work) {
    kernels_.device.fill(task.sums, 2 * channels, 0);
    work();
    return kernels_.device.download(task.sums, 2 * channels);
  };
  const std::vector<float> theirs = sums_after([&] { enqueue(task, engine); });
  const std::vector<float> ours = sums_after([&] { sum_output(task); });
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const double squares = ours[channels + i % channels];
    const double usual =
        i < channels ? std::sqrt(squares * task.convolution.output_rows()) : squares;
    if (!(std::abs(theirs[i] - ours[i]) <= 0.01 * usual)) return false;
  }
  return true;
}

void Convolutions::sum_output(const Task& task) const {
  const Convolution& of = task.convolution;
  kernels_.sum_channels(
      {static_cast<unsigned>(of.output_rows()), static_cast<unsigned>(of.filters)},
      {.input = task.output, .sums = task.sums});
}

void Convolutions::enqueue(const Task& task, const Engine& engine) const {
  cudnn_.enqueue(engine, task, workspace_.as<void>());
  if (engine.pass != task.pass) sum_output(task);
}

void Convolutions::enqueue(const Task& task) const { enqueue(task, engines_.at(key_of(task))); }

bool Convolutions::is_fused(const Task& task) const {
  return engines_.at(key_of(task)).pass == Pass::forward_with_sums;
}

}  // namespace gpuwhy::resnet
