// Finds the fastest engine for each convolution, and runs it.
#pragma once

#include <map>

#include "bench/resnet/engine_cache.hpp"
#include "bench/resnet/launcher.hpp"

namespace gpuwhy::resnet {

using TuningProgress = std::function<void(std::size_t done, std::size_t of)>;

class Convolutions {
 public:
  Convolutions(const Launcher& kernels, const Cudnn& cudnn, const compute::Buffer& workspace);

  // Gives the tasks for which the cache has nothing, one of each kind.
  std::vector<Task> restore(const std::vector<Task>& tasks, const EngineCache& cache);
  // Runs them on their own tensors, which should hold ordinary numbers, and spoils their results.
  void tune(const std::vector<Task>& tasks, const EngineCache& cache,
            const TuningProgress& progress);

  void enqueue(const Task& task) const;
  // Whether cuDNN also makes the norm's sums.
  bool is_fused(const Task& task) const;

 private:
  struct Timed {
    Engine engine;
    double seconds;
  };

  void enqueue(const Task& task, const Engine& engine) const;
  void sum_output(const Task& task) const;
  bool sums_rightly(const Task& task, const Engine& engine) const;
  std::optional<double> seconds_of(const Task& task, const Engine& engine) const;
  std::optional<Timed> fastest(const Task& task, Pass done_by, Nanos until) const;

  const Launcher& kernels_;
  const Cudnn& cudnn_;
  const compute::Buffer& workspace_;
  std::map<std::string, Engine> engines_;
};

}  // namespace gpuwhy::resnet
