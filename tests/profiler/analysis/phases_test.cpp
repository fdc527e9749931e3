// Runs that warm up, train, evaluate, save, generate and wait.
#include "base/error.hpp"
#include "support/training_runs.hpp"

namespace gpuwhy::testing {
namespace {

TEST(Phases, EachHaveTheirOwnStepsAndVerdict) {
  const Report report = analyse(epochs(20_ms));
  EXPECT_EQ(report.phase, "training");
  EXPECT_EQ(cause_of(report), "input");
  EXPECT_EQ(report.steps_in_run(), 80);
  EXPECT_NEAR(*report.mean_step, 20_ms + kTrainingStep, 100_us);
  const Report& evaluation = phase(report, "evaluation");
  EXPECT_EQ(cause_of(evaluation), "gpu");
  EXPECT_EQ(evaluation.steps_in_run(), 120);
  EXPECT_NEAR(*evaluation.mean_step, 26 * 101_us, 10_us);
  EXPECT_NEAR(phase(report, "checkpoint").phase_time(), 160_ms, 1_ms);
  EXPECT_EQ(event(report, EventKind::checkpoint).count, 4);
  EXPECT_EQ(event(report, EventKind::checkpoint).place->function, "main");
}

TEST(Phases, AFixGainsForTheJobWhatTheFixedJobGains) {
  const Trace slow = epochs(20_ms);
  const Report report = analyse(slow);
  const double truth = static_cast<double>(slow.span.end) / static_cast<double>(epochs(0).span.end);
  EXPECT_NEAR(report.job_speedup(what_if(report, "fix:input").speedup->likely), truth,
              0.02 * truth);
}

TEST(Phases, OneCanBeChosen) {
  const Trace trace = epochs(20_ms);
  EXPECT_EQ(cause_of(analyse(trace, {.phase = "Evaluation"})), "gpu");
  EXPECT_THAT([&] { analyse(trace, {.phase = "testing"}); },
              ::testing::ThrowsMessage<UserError>(HasSubstr("training, evaluation")));
}

TEST(Phases, CheckpointsThatTakeMostOfTheJobAreTheHeadline) {
  const Report report = analyse(epochs(0, 900_ms));
  EXPECT_EQ(report.phase, "checkpoint");
  EXPECT_EQ(what_if(report, "fix:host").rule, "background-saving");
  EXPECT_NEAR(*phase(report, "training").mean_step, kTrainingStep, 100_us);
}

TEST(Phases, ALongStartUpIsSaidAndTheLoopStillJudged) {
  Simulation gpu;
  gpu.work(9000_ms);
  for (int step = 0; step < 20; ++step) training_step(gpu);
  const Report report = analyse(gpu.recorded());
  EXPECT_EQ(cause_of(report), "gpu");
  EXPECT_THAT(report.summary, HasSubstr("Most of this run was start-up (9.01 s)"));
}

TEST(Phases, AreJoinedAcrossChunks) {
  const Trace trace = epochs(20_ms);
  const Report whole = analyse(trace);
  const Report joined = analyse(trace, {.largest_whole = 8000});
  EXPECT_EQ(joined.phase, "training");
  EXPECT_NEAR(joined.job_time, whole.job_time, 1_us);
  for (const char* name : {"training", "evaluation"}) {
    const double step = *phase(whole, name).mean_step;
    EXPECT_NEAR(*phase(joined, name).mean_step, step, 0.03 * step) << name;
  }
}

Trace server(bool is_even) {
  Simulation gpu;
  for (int request = 0; request < 12; ++request) {
    await_queue(gpu, is_even ? 50_ms : (1 + request * 7 % 5) * 100_ms);
    for (int token = 0; token < (is_even ? 1 : 16); ++token) {
      forward(gpu, 6, token == 0 && !is_even ? 16'000 : 200);
      gpu.synchronize();
    }
  }
  return gpu.recorded();
}

TEST(Phases, AServerPrefillsDecodesAndWaitsWithNoFault) {
  const Report report = analyse(server(false));
  EXPECT_EQ(report.phase, "decode");
  EXPECT_EQ(cause_of(report), "gpu");
  EXPECT_EQ(report.steps_in_run(), 12 * 15);
  EXPECT_EQ(phase(report, "prefill").steps_in_run(), 12);
  EXPECT_EQ(cause_of(phase(report, "prefill")), "gpu");
  EXPECT_THAT(phase(report, "waiting").summary, HasSubstr("no fault"));
}

TEST(Phases, AQueueThatIsFedEvenlyAndTooSlowlyIsInput) {
  const Report report = analyse(server(true));
  EXPECT_EQ(cause_of(report), "input");
  EXPECT_THAT(what_if(report, "fix:input").advice, HasSubstr("queue"));
}

TEST(Phases, AHandlersOwnWorkIsNoWaitForRequests) {
  Simulation gpu;
  for (int request = 0; request < 10; ++request) {
    gpu.use_thread(1);
    gpu.work_in(200_ms, {{"main", "/app/main.py"},
                         {"serve_forever", "/usr/lib/python3.12/socketserver.py"},
                         {"select", "/usr/lib/python3.12/selectors.py"}});
    // The handler's thread is too short-lived to be sampled, and the main one goes on listening.
    gpu.use_thread(100 + request);
    gpu.launch("resize", 10_us);
    Sample listening = gpu.trace().samples.back();
    listening.start = gpu.now();
    gpu.work(50_ms);
    listening.end = gpu.now();
    gpu.trace().samples.push_back(listening);
    forward(gpu);
    gpu.synchronize();
  }
  const Report report = analyse(gpu.recorded());
  EXPECT_EQ(cause_of(report), "host");
  EXPECT_NEAR(*report.mean_step, 50_ms + 26 * 101_us, 200_us);
  EXPECT_NEAR(phase(report, "waiting").phase_time(), 10 * 200_ms, 1_ms);
  EXPECT_TRUE(report.locations.empty());
}

// Every `period` steps, `stall(gpu)` comes first.
template <class Stall>
Report with_stalls(int steps, int period, Stall stall) {
  int step = 0;
  return analyse(looping(steps, [&](Simulation& gpu) {
                   if (++step % period == 0) stall(gpu);
                   training_step(gpu);
                   gpu.synchronize();
                 }).recorded());
}

TEST(Events, ACollectorsPauseIsNoPartOfTheStep) {
  const Report report = with_stalls(125, 40, [](Simulation& gpu) {
    gpu.work_in(150_ms, {{"collate", "train.py"}, {"collect", "<gc>"}});
  });
  EXPECT_EQ(cause_of(report), "gpu");
  EXPECT_NEAR(*report.mean_step, kTrainingStep, 50_us);
  const Event& pause = event(report, EventKind::collecting);
  EXPECT_EQ(pause.count, 3);
  EXPECT_NEAR(pause.time, 450_ms, 1_ms);
  EXPECT_EQ(pause.place->function, "collate");
  EXPECT_THAT(pause.advice, HasSubstr("gc.freeze"));
}

TEST(Events, ARecompileIsOneUnlessItKeepsComing) {
  const auto compile = [](Simulation& gpu) {
    gpu.work_in(200_ms, {{"main", "train.py"},
                         {"_compile", "/site-packages/torch/_dynamo/convert_frame.py"}});
  };
  const Report rarely = with_stalls(100, 60, compile);
  EXPECT_EQ(cause_of(rarely), "gpu");
  EXPECT_NEAR(event(rarely, EventKind::compiling).time, 200_ms, 1_ms);
  const Report often = with_stalls(100, 5, compile);
  EXPECT_THAT(what_if(often, "fix:host").advice, HasSubstr("dynamic=True"));
  EXPECT_NEAR(*often.mean_step / what_if(often, "fix:host").speedup->likely, kTrainingStep, 200_us);
}

TEST(Events, ALateStartStillSetsALongWarmUpAside) {
  int step = 0;
  Trace trace = looping(41, [&](Simulation& gpu) {
                  gpu.launch("zero", 1_us);
                  if (step % 10 == 0) gpu.work(step == 0 ? 5000_ms : 100_ms, "main", "train.py");
                  ++step;
                  training_step(gpu);
                  gpu.synchronize();
                }).recorded();
  trace.covers_start = false;
  EXPECT_NEAR(*analyse(trace).mean_step, kTrainingStep + 10_ms, 1_ms);
}

TEST(Events, ALoaderWithManyWorkersIsPartOfTheStep) {
  const Report report = with_stalls(97, 16, [](Simulation& gpu) {
    gpu.work(160_ms, "_get_data", "/site-packages/torch/utils/data/dataloader.py");
  });
  EXPECT_EQ(cause_of(report), "input");
  EXPECT_NEAR(*report.mean_step, kTrainingStep + 10_ms, 100_us);
}

}  // namespace
}  // namespace gpuwhy::testing
