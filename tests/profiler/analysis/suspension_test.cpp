// Runs that stand still for a while, as after Ctrl+Z.
#include <random>

#include "support/training_runs.hpp"

namespace gpuwhy::testing {
namespace {

// With no input, the host runs ahead and the GPU still has work as the pause begins.
Trace paused_training(Nanos input, int paused_step, Nanos pause) {
  Simulation gpu;
  gpu.work(500_ms);
  for (int step = 0; step < 80; ++step) {
    if (input > 0) gpu.work(input, "load_batch", "train.py");
    forward(gpu);
    if (step == paused_step && pause > 0) gpu.suspend(pause);
    backward(gpu);
    gpu.launch(kAdam, 100_us);
    if (input > 0 || step % 8 == 7) gpu.synchronize();
  }
  return gpu.recorded();
}

TEST(Suspension, ChangesNeitherTheVerdictNorTheStepNorTheGain) {
  std::minstd_rand random(1);
  for (int round = 0; round < 40; ++round) {
    const Nanos input = round % 2 == 0 ? 20_ms : 0;
    const AnalysisOptions options{.largest_whole = round % 4 < 2 ? 100'000 : 5900};
    const int step = std::uniform_int_distribution(0, 79)(random);
    const Nanos pause = std::uniform_int_distribution(1, 600)(random) * kSecond;
    SCOPED_TRACE(::testing::Message() << "round " << round << ", step " << step);
    const Report plain = analyse(paused_training(input, step, 0), options);
    const Report paused = analyse(paused_training(input, step, pause), options);
    ASSERT_EQ(paused.phase, "training");
    EXPECT_EQ(paused.cause, plain.cause);
    EXPECT_NEAR(*paused.mean_step, *plain.mean_step, 0.01 * *plain.mean_step);
    // Chunks this small lose the steps that are queued at each cut, with or without a pause.
    const double gain = analyse(paused_training(input, step, 0)).job_speedup(2);
    EXPECT_NEAR(paused.job_speedup(2), gain, std::abs(plain.job_speedup(2) - gain) + 0.02);
    EXPECT_EQ(paused.events.size(), plain.events.size());
    EXPECT_NEAR(phase(paused, "suspended").phase_time(), static_cast<double>(pause), 70_ms);
  }
}

TEST(Suspension, DoesNotHideALongStartUp) {
  Simulation gpu;
  gpu.work(9000_ms);
  for (int step = 0; step < 20; ++step) {
    training_step(gpu);
    if (step == 10) gpu.suspend(60'000_ms);
  }
  EXPECT_THAT(analyse(gpu.recorded()).summary, HasSubstr("Most of this run was start-up"));
}

TEST(Suspension, ThatRecursDoesNotMarkTheStep) {
  Simulation gpu;
  for (int step = 1; step <= 98; ++step) {
    gpu.copy(ActivityKind::to_device, 1000, HostMemory::pinned);
    gpu.launch("solve", 18_ms);
    if (step % 7 != 0) continue;
    gpu.synchronize();
    gpu.suspend(1400_ms);
  }
  EXPECT_NEAR(analyse(gpu.recorded()).mean_step.value_or(0), 18_ms, 500_us);
}

TEST(Suspension, IsNoPartOfARunWithoutALoop) {
  Simulation gpu;
  gpu.launch("fill", 1_ms);
  gpu.launch("solve", 900_ms);
  gpu.suspend(60'000_ms);
  gpu.launch("reduce", 900_ms);
  gpu.synchronize();
  const Report report = analyse(gpu.recorded());
  EXPECT_EQ(cause_of(report), "gpu");
  EXPECT_NEAR(report.breakdown[Cause::gpu], 1801_ms, 1_ms);
}

TEST(Suspension, OfOneProcessLeavesAnothersWorkAsItIs) {
  Simulation gpu;
  for (int slice = 0; slice < 100; ++slice) gpu.work(10_ms, "prepare", "train.py");
  for (int step = 0; step < 200; ++step) training_step(gpu);
  Trace trace = gpu.recorded();
  trace.suspensions = {{0, 900_ms}, {1100_ms, 2000_ms}};
  EXPECT_EQ(analyse(trace).time_in(PhaseKind::suspended), 0);
}

}  // namespace
}  // namespace gpuwhy::testing
