// What a report tells the user to change, and where.
#include "profiler/analysis/classify/frame_roles.hpp"
#include "support/training_runs.hpp"

namespace gpuwhy::testing {
namespace {

using ::testing::Not;

TEST(Advice, NamesADataLoaderOnlyWhereTheRunShowsOne) {
  const auto advice = [](const char* function, const char* file) {
    Trace trace = looping(20, [&](Simulation& gpu) {
                    gpu.work(20_ms, function, file);
                    training_step(gpu);
                    gpu.synchronize();
                  }).recorded();
    trace.framework = Framework::pytorch;
    std::string all;
    for (const WhatIf& row : analyse(trace).what_if) all += row.advice;
    return all;
  };
  EXPECT_THAT(advice("__next__", "/site-packages/torch/utils/data/dataloader.py"),
              HasSubstr("DataLoader"));
  for (const char* function : {"get_batch", "reward"})
    EXPECT_THAT(advice(function, "train.py"), Not(HasSubstr("DataLoader")));
}

TEST(Advice, TakesLoadForInputOnlyAsAVerbWithData) {
  for (const char* name : {"load", "load_images", "data_loading", "readNextFrame", "get_batch"})
    EXPECT_TRUE(is_named_as_input(name)) << name;
  for (const char* name :
       {"load_balancing_loss", "read_out_head", "expert_load", "load_state_dict"})
    EXPECT_FALSE(is_named_as_input(name)) << name;
}

TEST(Advice, OrdersTwoFixesAndGivesTheirJointGain) {
  const auto program = [](Nanos input, HostMemory memory) {
    return looping(30, [&](Simulation& gpu) {
      if (input > 0) gpu.work(input, "load_batch", "train.py");
      gpu.copy(ActivityKind::to_device, 100'000'000, memory);
      gpu.launch("solve", 2_ms);
      gpu.synchronize();
    });
  };
  Simulation slow = program(15_ms, HostMemory::pageable);
  const double truth =
      static_cast<double>(slow.end()) / static_cast<double>(program(0, HostMemory::pinned).end());
  const Report report = analyse(slow.imported());
  ASSERT_TRUE(report.plan);
  ASSERT_EQ(report.plan->stages.size(), 2);
  EXPECT_EQ(report.plan->stages[0].rule, "loader-workers");
  EXPECT_EQ(report.plan->stages[1].rule, "pinned-memory");
  EXPECT_NEAR(report.plan->stages[1].speedup, truth, 0.03 * truth);
}

TEST(Advice, SaysThatAnUnnamedCardsPeaksAreWorkedOut) {
  Trace trace = looping(10, [](Simulation& gpu) { training_step(gpu); }).imported();
  trace.devices.at(0) = {0, "", 80, 16LL << 30, 7, 0, 1530e6, 898e9};
  EXPECT_THAT(analyse(trace).warnings, Contains(HasSubstr("The unnamed GPU is not in the table")));
}

TEST(Advice, SaysWhatToRecordWhereATraceHasNoStacks) {
  const auto program = [](const char* function) {
    return analyse(looping(10, [&](Simulation& gpu) {
                     gpu.work(30_ms, function, "train.py");
                     training_step(gpu);
                   }).imported());
  };
  EXPECT_THAT(program("").record_next, Contains(HasSubstr("gpuwhy profile")));
  EXPECT_TRUE(program("reward").record_next.empty());
}

TEST(Lines, OneCallIntoALibraryIsSplitByItsFunctions) {
  constexpr const char* kTrainer = "/site-packages/transformers/trainer.py";
  const Report report = analyse(
      looping(10, [&](Simulation& gpu) {
        for (const auto& [name, time] :
             {std::pair{"compute_metrics", 9_ms}, {"log", 7_ms}, {"on_step_end", 5_ms}}) {
          gpu.work_in(time, {{"main", "run.py"},
                             {"decorate_context", "/site-packages/torch/utils/_contextlib.py"},
                             {"train", kTrainer},
                             {"_wrapped_call_impl", "/site-packages/torch/nn/modules/module.py"},
                             {name, kTrainer}});
        }
        gpu.launch("solve", 10_us);
      }).imported());
  const Location& line = report.locations.at(0);
  EXPECT_EQ(line.library->function, "train");
  ASSERT_EQ(line.within.size(), 3);
  EXPECT_EQ(line.within[0].function, "compute_metrics");
  EXPECT_NEAR(line.within[0].idle / line.idle, 9.0 / 21, 0.01);
}

}  // namespace
}  // namespace gpuwhy::testing
