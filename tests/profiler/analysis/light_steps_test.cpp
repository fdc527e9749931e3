// Steps in runs whose stacks are only sampled, and whose graphs hide their kernels.
#include "support/light_level.hpp"
#include "support/training_runs.hpp"

namespace gpuwhy::testing {
namespace {

TEST(Steps, AreFoundWhereTheyFallBetweenTwoSamplesOfACompiler) {
  Simulation gpu;
  gpu.work(500_ms, "main", "train.py");
  for (int step = 0; step < 40; ++step) {
    gpu.work_in(203_ms, {{"main", "/app/train.py"},
                         {"_compile", "/site-packages/torch/_dynamo/convert_frame.py"}});
    for (const char* name : {"a", "b", "c", "d"}) gpu.launch(name, 1_ms);
    gpu.synchronize();
  }
  Trace trace = gpu.recorded();
  trace.samples = sampled_stacks(trace, 10_ms);
  trace.stacks_are_sampled = true;
  EXPECT_NEAR(analyse(trace).mean_step.value_or(0), 207_ms, 1_ms);
}

TEST(Steps, OfAGraphAreKeptThoughEagerWorkAfterThemLaunchesMore) {
  // One pass is no loop, and a hundred are.
  for (const auto& [passes, layers] : {std::pair{1, 60}, {100, 6}}) {
    Simulation gpu;
    gpu.work(500_ms, "main", "train.py");
    for (int step = 0; step < 80; ++step) {
      gpu.launch_graph("graph 1", 20_ms);
      gpu.synchronize();
    }
    for (int pass = 0; pass < passes; ++pass) {
      for (int kernel = 0; kernel < 4 * layers; ++kernel)
        gpu.launch("nvjet_gemm_" + std::to_string(kernel), 100_us);
      gpu.synchronize();
    }
    EXPECT_NEAR(analyse(at_light_level(gpu.recorded())).mean_step.value_or(0), 20_ms, 500_us)
        << passes;
  }
}

TEST(Steps, AreAGraphsReplaysOnlyWhereTheseHoldTheUpdate) {
  const auto step_with = [](void (*after_replays)(Simulation&)) {
    Simulation gpu;
    gpu.work(500_ms, "main", "train.py");
    for (int round = 0; round < 6; ++round) {
      for (int replay = 0; replay < 20; ++replay) {
        gpu.launch_graph("graph 1", 6_ms);
        gpu.synchronize();
      }
      after_replays(gpu);
      gpu.synchronize();
    }
    return analyse(at_light_level(gpu.recorded())).mean_step.value_or(0);
  };
  // Each epoch's last batch is eager.
  EXPECT_NEAR(step_with(training_step), 6_ms, 300_us);
  // The graph only accumulates gradients.
  EXPECT_NEAR(step_with([](Simulation& gpu) { gpu.launch(kAdam, 100_us); }), 120_ms, 2_ms);
}

TEST(Steps, AreNotModelledOnAnOddLastOne) {
  Simulation gpu;
  gpu.work(500_ms, "main", "train.py");
  for (int step = 1; step <= 60; ++step) {
    gpu.launch(step % 20 == 0 ? "residual" : "sweep", 6_ms);
    gpu.synchronize();
  }
  EXPECT_NEAR(analyse(gpu.recorded()).mean_step.value_or(0), 6_ms, 400_us);
}

// As in JAX with a jitted gradient and an eager update. In some steps XLA launches more beside its
// graph.
TEST(Steps, AreNotTheStretchesBetweenLogLinesWhereTheGraphIsBuiltAgain) {
  for (const int extra : {0, 16}) {
    Simulation gpu;
    gpu.work(500_ms, "main", "train.py");
    for (int step = 0; step < 330; ++step) {
      for (int kernel = 0; step < 200 && step % 3 == 1 && kernel < extra; ++kernel)
        gpu.launch("nvjet_gemm", 5_us);
      gpu.launch_graph(step < 200 ? "graph 1" : "graph 2", 20_us);
      for (int weight = 0; weight < 16; ++weight) {
        gpu.copy(ActivityKind::to_device, 4, HostMemory::pinned);
        for (const char* name : {"multiply", "multiply", "subtract"}) {
          gpu.work(100_us);
          gpu.launch(name, 5_us);
        }
      }
      if (step % 50 == 0) gpu.copy(ActivityKind::to_host, 4, HostMemory::pageable);
    }
    const Report report = analyse(at_light_level(gpu.recorded()));
    ASSERT_TRUE(report.window.steps);
    EXPECT_NEAR(report.window.steps->count(), 330, 5) << extra;
  }
}

}  // namespace
}  // namespace gpuwhy::testing
