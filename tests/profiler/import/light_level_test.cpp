// A recording that starts at the light level, from its records to its report.
#include <gtest/gtest.h>

#include "profiler/analysis/analyse.hpp"
#include "profiler/format/writer.hpp"
#include "profiler/import/recording.hpp"
#include "support/reports.hpp"

namespace gpuwhy::testing {
namespace {

// Each step reads for 1 ms, and then launches 100 kernels of 2 µs.
class LightRecording {
 public:
  explicit LightRecording(int busy_percent = 10) : busy_percent_(busy_percent) {
    out_.add(rec::Launch{.light = 1});
    out_.add(rec::Attach{});
    out_.add(rec::Frame{{}, 1, 0, out_.text("load_batch"), out_.text("train.py"), 7});
    out_.add(rec::Tracing{{}, 0, rec::TracingChange::light});
  }

  LightRecording& timed(Nanos each_launch, const std::string& kernel = "k") {
    return steps<rec::Queued>(each_launch, kernel, 100);
  }

  LightRecording& sampled_between_launches() {
    sampled_at_ = 8_us;
    return *this;
  }

  LightRecording& traced(Nanos each_launch) {
    out_.add(rec::Tracing{{}, now_, rec::TracingChange::off});
    out_.add(rec::Tracing{{}, now_, rec::TracingChange::on});
    return steps<rec::GpuActivity>(each_launch, "k", 2_us);
  }

  Trace trace(std::size_t largest_held = kLargestHeldRecording) {
    out_.add(rec::Device{.uuid = out_.text("GPU-a")});
    out_.add(rec::End{{}, now_});
    out_.add(rec::Exit{{}, now_});
    return read_recording(RecordingBytes(file_header() + compress_chunk(out_.take_payload())),
                          largest_held);
  }

 private:
  template <class Work>
  LightRecording& steps(Nanos each_launch, const std::string& kernel, Nanos duration) {
    for (int step = 0; step < 100; ++step) {
      out_.add(rec::Sample{{}, now_ + 500_us, 1, 1, rec::ThreadState::running, 1000});
      now_ += 1_ms;
      out_.add(rec::Sample{
          {}, now_ + each_launch + sampled_at_, 1, 0, rec::ThreadState::running, each_launch / 10});
      for (int i = 0; i < 100; ++i, now_ += each_launch) {
        out_.add(rec::Call{{}, now_, ++calls_, 5_us, 1, out_.text("cudaLaunchKernel")});
        out_.add(Work{rec::GpuActivity{
            {}, now_ + 5_us, calls_, duration, {}, 0, 0, out_.text(kernel + std::to_string(i))}});
      }
      out_.add(
          rec::GpuReading{.time = now_, .uuid = out_.text("GPU-a"), .busy = busy_percent_ + 1});
    }
    return *this;
  }

  RecordWriter out_{1};
  int busy_percent_;
  Nanos now_ = 0, sampled_at_ = 1_us;
  rec::Field calls_ = 0;
};

TEST(LightLevel, IdleTimeGoesToInputAndThenToLaunching) {
  for (const std::size_t largest_held : {kLargestHeldRecording, std::size_t{0}}) {
    const Report report = analyse(LightRecording().timed(30_us).trace(largest_held));
    EXPECT_EQ(report.cause, Cause::launch);
    EXPECT_EQ(report.untraced_step, 4_ms);
    EXPECT_NEAR(report.breakdown[Cause::gpu] * report.per_step(), 400_us, 1_us);
    EXPECT_NEAR(report.breakdown[Cause::input] * report.per_step(), 1_ms, 20_us);
    EXPECT_NEAR(report.breakdown[Cause::launch] * report.per_step(), 2600_us, 20_us);
  }
}

TEST(LightLevel, OnlyShortGapsBetweenLaunchesAreLaunching) {
  const auto cause_at = [](Nanos each_launch) {
    return analyse(LightRecording().sampled_between_launches().timed(each_launch).trace()).cause;
  };
  EXPECT_EQ(cause_at(70_us), Cause::launch);
  EXPECT_EQ(cause_at(300_us), Cause::host);
}

TEST(LightLevel, ABusyGpuHidesWhatTheHostDoes) {
  EXPECT_EQ(analyse(LightRecording(95).timed(30_us).trace()).cause, Cause::gpu);
}

TEST(LightLevel, TimeThatLaunchesCannotExplainIsHostWork) {
  EXPECT_EQ(analyse(LightRecording().timed(300_us).trace()).cause, Cause::host);
}

TEST(LightLevel, PredictionsDoNotDependOnWhatTracingCost) {
  const auto gain_from_input = [](Nanos traced, std::size_t largest_held) {
    const Report report = analyse(LightRecording().timed(20_us).traced(traced).trace(largest_held));
    EXPECT_EQ(report.untraced_step, 3_ms);
    const auto fix = std::ranges::find(report.what_if, Cause::input, &WhatIf::cause);
    return fix != report.what_if.end() ? fix->unprofiled_speedup : 0;
  };
  const double with_no_cost = gain_from_input(20_us, kLargestHeldRecording);
  // Input is 1 ms of the 3.
  EXPECT_GE(with_no_cost, 1.5);
  EXPECT_NEAR(gain_from_input(26_us, 0), with_no_cost, 0.08);
  EXPECT_NEAR(gain_from_input(45_us, kLargestHeldRecording), with_no_cost, 0.08);
}

TEST(LightLevel, AnotherLoopsStepIsNotTakenForTheTracedOnes) {
  EXPECT_EQ(analyse(LightRecording().timed(20_us, "other").traced(25_us).trace()).untraced_step,
            std::nullopt);
}

}  // namespace
}  // namespace gpuwhy::testing
