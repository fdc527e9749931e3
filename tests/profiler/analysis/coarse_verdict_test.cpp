// Simulated runs as the light level would see them, against the same runs traced.
#include <functional>
#include <random>

#include "support/light_level.hpp"

namespace gpuwhy::testing {
namespace {

// Each step has 8 ms of kernels, and then `rest`.
Trace loop_with(const std::function<void(Simulation&)>& rest, Nanos length = 3000_ms) {
  Simulation gpu;
  gpu.work(1000_ms, "main", "train.py");
  while (gpu.end() < 1000_ms + length) {
    for (const char* name : {"a", "b", "c", "d"}) gpu.launch(name, 2_ms);
    rest(gpu);
  }
  gpu.synchronize();
  return gpu.recorded();
}

double share_of(const Report& report, Cause cause) {
  return report.breakdown[cause] / report.breakdown.total();
}

TEST(CoarseVerdict, IsTheFullOneEvenWhereTheGpuIsMostlyBusy) {
  const std::pair<Cause, void (*)(Simulation&, Nanos)> stalls[] = {
      {Cause::sync, [](Simulation& gpu, Nanos time) { gpu.work(time, "log", "train.py"); }},
      {Cause::input, [](Simulation& gpu, Nanos time) { gpu.work(time, "load_batch", "train.py"); }},
      {Cause::alloc, [](Simulation& gpu, Nanos time) { gpu.allocate(time); }},
      {Cause::copy, [](Simulation& gpu, Nanos time) {
         gpu.copy(ActivityKind::to_device, 10 * time, HostMemory::pageable);
       }}};
  std::minstd_rand random(1);
  for (int round = 0; round < 24; ++round) {
    const auto& stall = stalls[round % 4];
    const Nanos time = std::uniform_int_distribution<Nanos>(1500_us, 7_ms)(random);
    SCOPED_TRACE(::testing::Message() << words_of(stall.first).id << " for " << time << " ns");
    const Trace trace = loop_with([&](Simulation& gpu) {
      gpu.synchronize();
      stall.second(gpu, time);
    });
    const Report full = analyse(trace);
    const Report coarse = analyse(at_light_level(trace));
    EXPECT_EQ(full.cause, stall.first);
    EXPECT_EQ(coarse.cause, stall.first);
    EXPECT_NEAR(coarse.breakdown.total(), static_cast<double>(coarse.window.total()), 1);
    for (const auto& words : kCauses)
      EXPECT_NEAR(share_of(coarse, words.cause), share_of(full, words.cause), 0.02) << words.id;
  }
}

TEST(CoarseVerdict, IsTheSameInChunks) {
  const Trace trace = at_light_level(loop_with(
      [](Simulation& gpu) {
        gpu.synchronize();
        gpu.allocate(2_ms);
      },
      9000_ms));
  EXPECT_EQ(cause_of(analyse(trace, {.largest_whole = 1000})), "alloc");
}

TEST(CoarseVerdict, WorkThatNoWaitCouldHideIsTheHosts) {
  const Trace trace = loop_with([](Simulation& gpu) {
    gpu.synchronize();
    gpu.work(30_ms, "log", "train.py");
  });
  EXPECT_EQ(cause_of(analyse(at_light_level(trace))), "host");
}

TEST(CoarseVerdict, WorkBesideTheGpusIsNoFault) {
  const Trace trace = loop_with([](Simulation& gpu) {
    gpu.work(6_ms, "load_batch", "train.py");
    gpu.synchronize();
  });
  EXPECT_EQ(cause_of(analyse(at_light_level(trace))), "gpu");
}

TEST(CoarseVerdict, AWaitForOneStreamDoesNotMakeABusyGpuIdle) {
  Trace trace = at_light_level(loop_with([](Simulation& gpu) {
    gpu.synchronize();
    gpu.work(8_ms, "log", "train.py");
  }));
  for (GpuReading& reading : trace.devices.front().readings) reading.busy = 0.85;
  EXPECT_EQ(cause_of(analyse(trace)), "gpu");
}

TEST(CoarseVerdict, AHelpersAllocationsAreNotWhatTheGpuWaitsFor) {
  const Trace trace = loop_with([](Simulation& gpu) {
    gpu.synchronize();
    gpu.use_thread(2);
    gpu.allocate(4_ms);
    gpu.use_thread(1);
  });
  EXPECT_EQ(analyse(at_light_level(trace)).breakdown[Cause::alloc], 0);
}

TEST(CoarseVerdict, IdleTimeWithinAWaitIsNotCalledHealthy) {
  const Trace trace = loop_with([](Simulation& gpu) {
    gpu.copy(ActivityKind::to_host, 50 * 2500_us, HostMemory::pinned);
    gpu.synchronize();
  });
  EXPECT_EQ(cause_of(analyse(at_light_level(trace))), "unknown");
}

TEST(CoarseVerdict, LeavesOutReadingsThatHoldTheTimeBeforeTheLoop) {
  const auto busy_for = [](Nanos length, Nanos blur) {
    return analyse(
        at_light_level(loop_with([](Simulation& gpu) { gpu.synchronize(); }, length), blur));
  };
  EXPECT_GT(share_of(busy_for(500_ms, 200_ms), Cause::gpu), 0.97);
  EXPECT_GT(share_of(busy_for(2200_ms, 1000_ms), Cause::gpu), 0.97);
  EXPECT_EQ(cause_of(busy_for(150_ms, 200_ms)), "unknown");
}

TEST(CoarseVerdict, JudgesALoopTooShortForNvmlOnlyIfTheGpuIsMostlyIdle) {
  std::minstd_rand random(1);
  const auto between = [&](Nanos low, Nanos high) {
    return std::uniform_int_distribution<Nanos>(low, high)(random);
  };
  const auto cause = [&](Nanos kernel, Nanos length, Nanos blur, Nanos shutdown) {
    Simulation gpu;
    gpu.work(between(1000_ms, 1100_ms), "main", "train.py");
    for (const Nanos start = gpu.now(); gpu.end() < start + length;) {
      for (const char* name : {"a", "b", "c", "d"}) gpu.launch(name, kernel);
    }
    gpu.synchronize();
    gpu.work(shutdown);
    gpu.release(10_us);
    return cause_of(analyse(at_light_level(gpu.recorded(), blur)));
  };
  for (int round = 0; round < 12; ++round) {
    const Nanos length = between(80_ms, 160_ms);
    const Nanos blur = between(170_ms, 1000_ms);
    SCOPED_TRACE(::testing::Message() << length << " ns, in averages of " << blur);
    EXPECT_EQ(cause(2_us, length, blur, 1300_ms), "launch");
    // However little of its work the readings have shown by the program's end.
    EXPECT_EQ(cause(100_us, length, blur, between(0, 1300_ms)), "unknown");
  }
}

}  // namespace
}  // namespace gpuwhy::testing
