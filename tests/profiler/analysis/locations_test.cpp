#include "profiler/analysis/classify/frame_roles.hpp"
#include "profiler/analysis/classify/stacks.hpp"
#include "support/reports.hpp"

namespace gpuwhy::testing {
namespace {

constexpr const char* kLoader = "/env/lib/python3.12/site-packages/torch/utils/data/dataloader.py";

Trace waiting_in(const std::string& function, const std::string& file, ThreadState state,
                 double idle_cores) {
  Trace trace = looping(20, [&](Simulation& gpu) {
                  gpu.work(30_ms, function, file);
                  gpu.launch("train", 10_ms);
                  gpu.synchronize();
                }).imported();
  trace.framework = Framework::pytorch;
  for (Sample& sample : trace.samples) sample.state = state;
  trace.cpu.push_back({100_ms, 16, idle_cores});
  return trace;
}

std::string input_advice(const Trace& trace) { return what_if(analyse(trace), "fix:input").advice; }

TEST(Locations, CountOnlyTheTimeInWhichTheGpuWaited) {
  const Report report = analyse(looping(10, [](Simulation& gpu) {
                                  gpu.work(9_ms, "exposed", "train.py", 41);
                                  gpu.launch("solve", 4_ms);
                                  gpu.work(3_ms, "hidden", "train.py", 50);
                                  gpu.synchronize();
                                }).imported());
  ASSERT_EQ(report.locations.size(), 1);
  EXPECT_EQ(describe(report.locations[0]), "train.py:41 in exposed");
  EXPECT_NEAR(report.locations[0].idle, 90_ms, 1_ms);
}

TEST(Input, IsToldFromHostWorkByStackAndState) {
  const auto cause = [](const std::string& function, const std::string& file, ThreadState state) {
    return cause_of(analyse(waiting_in(function, file, state, 8)));
  };
  EXPECT_EQ(cause("step", "train.py", ThreadState::running), "host");
  EXPECT_EQ(cause("step", "train.py", ThreadState::disk), "input");
  EXPECT_EQ(cause("load_batch", "train.py", ThreadState::running), "input");
  EXPECT_EQ(cause("load_and_train", "train.py", ThreadState::running), "host");
  EXPECT_EQ(cause("save_checkpoint", "train.py", ThreadState::disk), "host");
  EXPECT_EQ(cause("__next__", kLoader, ThreadState::running), "input");
  EXPECT_EQ(cause("metric", "/home/a/datasets/train.py", ThreadState::running), "host");
}

TEST(Input, IsToldFromTheHostsPageFaultsByTheirTime) {
  const auto cause = [](int faults) {
    Trace trace = waiting_in("step", "train.py", ThreadState::disk, 8);
    for (const Sample& sample : std::span(trace.samples).first(faults)) {
      GpuActivity fault = trace.activities.front();
      fault.start = sample.start;
      fault.end = sample.start + 10_us;
      fault.kind = ActivityKind::to_host;
      fault.host_memory = HostMemory::managed;
      fault.call = kNone;
      trace.activities.push_back(fault);
    }
    const Stacks stacks(trace);
    return std::pair(stacks.cause_of(trace.samples[0]), stacks.cause_of(trace.samples.back()));
  };
  EXPECT_EQ(cause(0), std::pair(Cause::input, Cause::input));
  EXPECT_EQ(cause(1), std::pair(Cause::host, Cause::input));
}

TEST(Input, SaysWhetherMoreWorkersWouldHelp) {
  EXPECT_THAT(input_advice(waiting_in("__next__", kLoader, ThreadState::running, 8)),
              HasSubstr("About 3 would keep up"));
  EXPECT_THAT(input_advice(waiting_in("_get_data", kLoader, ThreadState::blocked, 8)),
              HasSubstr("more would help"));
  EXPECT_THAT(input_advice(waiting_in("_get_data", kLoader, ThreadState::blocked, 0.1)),
              HasSubstr("would not help"));
  EXPECT_THAT(input_advice(waiting_in("__next__", kLoader, ThreadState::runnable, 8)),
              HasSubstr("would not help"));
  EXPECT_THAT(input_advice(waiting_in("__next__", kLoader, ThreadState::disk, 8)),
              HasSubstr("disk"));
  EXPECT_THAT(input_advice(waiting_in("_get_iterator", kLoader, ThreadState::running, 8)),
              HasSubstr("persistent_workers"));
}

TEST(Input, DoesNotRuleOutWorkersForCoresThatOpenMpMaySpinOn) {
  Trace trace = waiting_in("__next__", kLoader, ThreadState::running, 0.1);
  EXPECT_THAT(input_advice(trace), HasSubstr("try DataLoader(num_workers=N)"));
  trace.cpu.back().cores = 1;
  EXPECT_THAT(input_advice(trace), HasSubstr("would not help"));
  EXPECT_THAT(input_advice(waiting_in("__next__", kLoader, ThreadState::runnable, 0.1)),
              HasSubstr("would not help"));
}

TEST(UsersCode, IsWhatIsNeitherLibraryNorRuntime) {
  EXPECT_TRUE(is_users_code({"f", "/home/a/torch/train.py"}));
  EXPECT_TRUE(is_users_code({"f", "models/gpt.py"}));
  EXPECT_TRUE(is_users_code({"solve()", "/opt/app", "/opt/app"}));
  EXPECT_TRUE(is_users_code({"solve()", "ops.cpp", "/home/a/libcustom_ops.so"}));
  EXPECT_TRUE(is_users_code({"solve()", "app.cpp", "/library/app"}));
  EXPECT_TRUE(is_users_code({"solve()", "ops.cpp", "/home/a/libtorch_ops.so"}));
  EXPECT_TRUE(is_users_code({"solve()", "solve.cu", "/home/a/libnvsolver.so"}));
  EXPECT_FALSE(is_users_code({"add", "/opt/libtorch_cpu.so", "/opt/libtorch_cpu.so"}));
  EXPECT_FALSE(is_users_code({"add", "/src/aten/src/ATen/Ops.cpp", "/opt/libtorch_cpu.so"}));
  EXPECT_FALSE(is_users_code({"sgemm", "/opt/libcublas.so.13", "/opt/libcublas.so.13"}));
  EXPECT_FALSE(is_users_code({"f", "torch/nn/modules/module.py"}));
  EXPECT_FALSE(is_users_code({"f", "<frozen importlib._bootstrap>"}));
  EXPECT_FALSE(is_users_code({"cudaMalloc", "/opt/app", "/opt/app"}));
  EXPECT_FALSE(is_users_code({"push_back", "/usr/include/c++/12/vector", "/opt/app"}));
}

TEST(Ranges, HaveTheirCpuTimeBesideTheGpuTimeThatTheyLaunched) {
  const Report report = analyse(looping(5, [](Simulation& gpu) {
                                  const Nanos start = gpu.now();
                                  gpu.work(1_ms);
                                  gpu.launch("solve", 7_ms);
                                  gpu.range("process", start);
                                  gpu.synchronize();
                                }).imported());
  ASSERT_EQ(report.ranges.size(), 1);
  EXPECT_NEAR(report.ranges[0].cpu_time, 5_ms, 100_us);
  EXPECT_EQ(report.ranges[0].gpu_time, 35_ms);
}

TEST(Samples, ThatStandForMuchOfTheRunAreOwnedUpTo) {
  const auto warnings_with = [](Nanos weight) {
    Trace trace = looping(40, [](Simulation& gpu) {
                    gpu.work(40_ms, "solve", "main.cpp");
                    gpu.launch("solve", 2_ms);
                    gpu.synchronize();
                  }).recorded();
    trace.stacks_are_sampled = true;
    Sample& sample = trace.samples.at(30);
    sample.end = sample.start + weight;
    return analyse(trace).warnings;
  };
  EXPECT_THAT(warnings_with(1000_ms), Contains(HasSubstr("hardly got a core")));
  EXPECT_THAT(warnings_with(40_ms), ::testing::IsEmpty());
}

TEST(ShortName, KeepsWhatTellsKernelsApart) {
  EXPECT_EQ(short_name("void at::native::vectorized_elementwise_kernel<8, "
                       "at::native::CUDAFunctor_add<float>>(int)"),
            "vectorized_elementwise_kernel<CUDAFunctor_add>");
  EXPECT_EQ(short_name("(anonymous namespace)::settle_all(float*)"), "settle_all");
  EXPECT_EQ(short_name("<module>"), "<module>");
  EXPECT_EQ(short_name("enumerate(DataLoader)#next"), "enumerate(DataLoader)#next");
}

}  // namespace
}  // namespace gpuwhy::testing
