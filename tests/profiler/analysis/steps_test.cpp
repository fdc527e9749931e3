// The step that is found is the one that the user means.
#include <rapidcheck/gtest.h>

#include <random>

#include "support/training_runs.hpp"

namespace gpuwhy::testing {
namespace {

TEST(UsersStep, HoldsAllItsMicroBatches) {
  const Report report = analyse(looping(10, [](Simulation& gpu) {
                                  for (int micro = 0; micro < 8; ++micro) {
                                    gpu.copy(ActivityKind::to_device, 4096, HostMemory::pinned);
                                    forward(gpu);
                                    backward(gpu);
                                  }
                                  gpu.launch(kAdam, 100_us);
                                }).imported());
  EXPECT_EQ(report.steps_in_run(), 10);
}

RC_GTEST_PROP(UsersStep, HoldsEveryUpdateOfAGan, ()) {
  const int critic_updates = *rc::gen::inRange(1, 6);
  const Report report = analyse(looping(12, [&](Simulation& gpu) {
                                  for (int update = 0; update <= critic_updates; ++update) {
                                    forward(gpu, 2);
                                    gpu.launch(kAdam, 100_us, 0, update < critic_updates ? 40 : 90);
                                  }
                                }).imported());
  RC_ASSERT(report.steps_in_run() == 12);
}

RC_GTEST_PROP(UsersStep, IsOneUpdateHoweverOftenEvaluationComes, ()) {
  const int steps = *rc::gen::inRange(6, 40);
  const int epochs = *rc::gen::inRange(2, 7);
  const Report report = analyse(looping(epochs, [&](Simulation& gpu) {
                                  for (int step = 0; step < steps; ++step) training_step(gpu);
                                  for (int step = 0; step < 4; ++step) forward(gpu);
                                }).imported());
  RC_ASSERT(report.steps_in_run() == steps * epochs);
}

TEST(UsersStep, IsTheirRangeBeforeTheOptimiser) {
  int number = 0;
  const Report report = analyse(looping(9, [&](Simulation& gpu) {
                                  const Nanos start = gpu.now();
                                  for (int update = 0; update < 3; ++update) training_step(gpu);
                                  gpu.range("iteration " + std::to_string(++number), start);
                                }).imported());
  EXPECT_EQ(report.steps_in_run(), 9);
  EXPECT_TRUE(report.window.steps->from_markers);
}

TEST(UsersStep, IsNoRangeThatOnlyHasSuchAName) {
  const Report report = analyse(looping(9, [&](Simulation& gpu) {
                                  for (int layer = 0; layer < 4; ++layer) {
                                    const Nanos start = gpu.now();
                                    gpu.launch("advance", 10_us);
                                    gpu.range("rope step", start);
                                    forward(gpu, 1);
                                  }
                                  gpu.launch(kAdam, 100_us);
                                }).imported());
  EXPECT_EQ(report.steps_in_run(), 9);
}

RC_GTEST_PROP(UsersStep, MayVaryInLength, (unsigned seed, bool trains)) {
  std::mt19937 random(seed);
  const Report report = analyse(looping(40, [&](Simulation& gpu) {
                                  gpu.launch("embed", 50_us);
                                  for (auto tokens = 20 + random() % 40; tokens > 0; --tokens) {
                                    for (const char* name : {"nvjet_gemm", "lstm_cell"})
                                      gpu.launch(name, 50_us);
                                  }
                                  gpu.launch(trains ? kAdam : "argmax", 50_us);
                                  gpu.synchronize();
                                }).imported());
  RC_ASSERT(std::abs(report.steps_in_run() - 40) <= 1);
}

TEST(UsersStep, IsNotALayerOfADeepModel) {
  const Report report = analyse(looping(10, [](Simulation& gpu) {
                                  forward(gpu, 120);
                                  gpu.synchronize();
                                }).imported());
  EXPECT_EQ(report.steps_in_run(), 10);
}

TEST(UsersStep, IsNotAnEpoch) {
  const Report report =
      analyse(looping(6, [](Simulation& gpu) {
                for (int step = 0; step < 16; ++step) {
                  gpu.copy(ActivityKind::to_device, 1 << 20, HostMemory::pageable);
                  forward(gpu);
                }
                gpu.launch("metric", 1_ms);
                save(gpu, 30_ms);
              }).imported());
  EXPECT_EQ(report.steps_in_run(), 96);
}

TEST(UsersStep, HoldsThePartsThatGoToSeveralStreams) {
  const Report report =
      analyse(looping(30, [](Simulation& gpu) {
                for (int stream = 0; stream < 4; ++stream) {
                  gpu.copy(ActivityKind::to_device, 8 << 20, HostMemory::pageable, stream);
                  gpu.launch("filter", 300_us, stream);
                }
                gpu.synchronize();
              }).imported());
  EXPECT_EQ(report.steps_in_run(), 30);
}

}  // namespace
}  // namespace gpuwhy::testing
