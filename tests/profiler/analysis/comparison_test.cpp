#include "profiler/analysis/merge/comparison.hpp"

#include <random>

#include "support/training_runs.hpp"

namespace gpuwhy::testing {
namespace {

Report run(int steps, Nanos host, int kernels, Nanos kernel_time, bool waits = true) {
  return analyse(looping(steps, [&](Simulation& gpu) {
                   gpu.work(host);
                   for (int i = 0; i < kernels; ++i) gpu.launch("solve", kernel_time);
                   if (waits) gpu.synchronize();
                 }).imported());
}

TEST(Comparison, ExplainsTheChangeByCauseAndByKernel) {
  const Comparison result = compare(run(20, 10_ms, 2, 1_ms), run(50, 10_ms, 2, 4_ms));
  EXPECT_NEAR(result.percent(), 50, 1);
  EXPECT_NEAR(result.kernels.at(0).growth(), 6_ms, 50_us);
  double total = 0;
  for (const auto& [cause, change] : result.causes) total += change.growth();
  EXPECT_NEAR(total, result.time.growth(), 1);
  EXPECT_TRUE(result.exceeds(49));
  EXPECT_FALSE(result.exceeds(51));
}

TEST(Comparison, MatchesAnInnerLoopToTheStepThatTheOtherRunMarks) {
  const Comparison result = compare(run(20, 6_ms, 3, 1_ms), run(20, 0, 3, 1_ms, false));
  EXPECT_NEAR(result.time.after, 3_ms, 50_us);
  EXPECT_EQ(result.warnings.size(), 1);
}

TEST(Comparison, DoesNotExplainAwayAStepThatDoesTwiceTheWork) {
  EXPECT_NEAR(compare(run(20, 0, 2, 1_ms), run(20, 0, 4, 1_ms)).percent(), 100, 2);
}

TEST(Diff, ComparesThePhaseThatWasMainBefore) {
  const auto run = [](Nanos input) {
    Simulation gpu;
    for (int step = 0; step < 30; ++step) {
      gpu.work(input, "load_batch", "train.py");
      training_step(gpu);
      gpu.synchronize();
    }
    for (int step = 0; step < 200; ++step) forward(gpu);
    return analyse(gpu.recorded());
  };
  const Report after = run(10_us);
  ASSERT_NE(after.phase, "training");
  const Comparison result = compare(run(30_ms), after);
  EXPECT_EQ(result.phase, "training");
  EXPECT_NEAR(result.speedup.likely, (30_ms + kTrainingStep) / kTrainingStep, 0.05);
  EXPECT_NEAR(result.other_phases.at(0).growth(), 0, 10_us);
}

TEST(Diff, TellsNoiseFromChange) {
  const auto run = [](unsigned seed, Nanos least) {
    std::mt19937 random(seed);
    return analyse(looping(60, [&](Simulation& gpu) {
                     gpu.work(least + static_cast<Nanos>(random() % 8000) * 1_us);
                     gpu.launch("solve", 1_ms);
                     gpu.synchronize();
                   }).imported());
  };
  for (unsigned seed = 0; seed < 20; ++seed) {
    EXPECT_FALSE(compare(run(seed, 10_ms), run(seed + 100, 10_ms)).is_measurable()) << seed;
    const Speedup gain = compare(run(seed, 10_ms), run(seed + 100, 5_ms)).speedup;
    EXPECT_TRUE(gain.low > 1 && gain.low < 1.5 && gain.high > 1.5) << seed;
  }
}

}  // namespace
}  // namespace gpuwhy::testing
