// Pieces of simulated runs that train, evaluate and save.
#pragma once

#include "support/reports.hpp"

namespace gpuwhy::testing {

constexpr const char* kAdam = "multi_tensor_apply_kernel<FusedAdamMathFunctor>";

inline void forward(Simulation& gpu, int layers = 6, std::int64_t blocks = 1000) {
  gpu.launch("embed", 100_us, 0, blocks);
  for (int layer = 0; layer < layers; ++layer) {
    for (const char* name : {"norm", "nvjet_gemm_a", "flash_fwd", "nvjet_gemm_b"})
      gpu.launch(name, 100_us, 0, blocks);
  }
  gpu.launch("nvjet_gemm_head", 100_us, 0, blocks);
}

inline void backward(Simulation& gpu, int layers = 6) {
  for (int layer = 0; layer < layers; ++layer) {
    for (const char* name :
         {"norm_grad", "nvjet_dgrad", "nvjet_wgrad", "flash_bwd", "add", "cast", "mask", "scale"})
      gpu.launch(name, 100_us);
  }
}

// 75 kernels, each 101 µs after the one before.
constexpr double kTrainingStep = 75 * 101_us;
inline void training_step(Simulation& gpu) {
  forward(gpu);
  backward(gpu);
  gpu.launch(kAdam, 100_us);
}

inline void save(Simulation& gpu, Nanos time) {
  gpu.synchronize();
  gpu.work_in(time, {{"main", "/app/train.py"}, {"save", "/site-packages/torch/serialization.py"}});
}

inline void await_queue(Simulation& gpu, Nanos time) {
  gpu.work_in(time, {{"main", "/app/main.py"}, {"get", "/usr/lib/python3.12/queue.py"}});
}

inline const Report& phase(const Report& report, const std::string& name) {
  return report.phases.at(std::ranges::find(report.phases, name, &Report::phase) -
                          report.phases.begin());
}

inline const Event& event(const Report& report, EventKind kind) {
  return report.events.at(std::ranges::find(report.events, kind, &Event::kind) -
                          report.events.begin());
}

inline Trace epochs(Nanos input, Nanos saving = 40_ms) {
  Simulation gpu;
  gpu.work(500_ms);
  for (int epoch = 0; epoch < 4; ++epoch) {
    for (int step = 0; step < 20; ++step) {
      if (input > 0) gpu.work(input, "load_batch", "train.py");
      training_step(gpu);
      gpu.synchronize();
    }
    for (int step = 0; step < 30; ++step) forward(gpu);
    save(gpu, saving);
  }
  return gpu.recorded();
}

}  // namespace gpuwhy::testing
