#include <rapidcheck/gtest.h>

#include "profiler/analysis/classify/operator_work.hpp"
#include "profiler/analysis/classify/sequence_index.hpp"
#include "support/reports.hpp"

namespace gpuwhy::testing {
namespace {

constexpr const char* kBf16Matmul = "nvjet_tst_256x128_64x4_1x2_h_bz_coopA_NNT";
constexpr const char* kAdd =
    "void at::native::vectorized_elementwise_kernel<4, CUDAFunctor_add<float> >(int)";

double time_on_line(const Report& report, int line) {
  double time = 0;
  for (const ScopeRow& row : report.scopes)
    time += row.place && row.place->line == line ? row.time : 0;
  return time * report.per_step();
}

TEST(OperatorWork, FollowsFromTheShapes) {
  struct Case {
    const char* name;
    const char* inputs;
    double flops, bytes;
  };
  constexpr double kStem = 2.0 * 8 * 64 * 112 * 112 * 3 * 7 * 7;
  constexpr double kImages = 8 * 3 * 224 * 224, kFilters = 64 * 3 * 7 * 7,
                   kMaps = 8 * 64 * 112 * 112;
  constexpr double kScores = 4.0 * 2 * 8 * 128 * 128 * 64, kHeads = 2 * 128 * 8 * 64;
  for (const auto& [name, inputs, flops, bytes] : std::to_array<Case>({
           {"mm", "bf16[10,20] bf16[20,30]", 12000, 2 * (200 + 600 + 300)},
           {"addmm", "fp32[30] fp32[10,20] fp32[20,30] 1 1", 12000, 4 * (200 + 600 + 300)},
           {"bmm", "fp16[5,10,20] fp16[5,20,30]", 60000, 10 * (200 + 600 + 300)},
           {"mv", "fp64[10,20] fp64[20]", 400, 8 * (200 + 20 + 10)},
           {"cudnn_convolution", "fp16[8,3,224,224] fp16[64,3,7,7] (3,3) (2,2) (1,1) 1", kStem,
            2 * (kImages + kFilters + kMaps)},
           {"cudnn_convolution", "fp16[8,3,224,224] fp16[64,3,7,7] - - - -", 0, 0},
           {"convolution_backward",
            "fp16[8,64,112,112] fp16[8,3,224,224] fp16[64,3,7,7] - (2,2) (3,3) (1,1) 0 (0,0) 1 "
            "(0,1,0)",
            kStem, 2 * (kImages + kFilters + kMaps)},
           {"_flash_attention_forward",
            "bf16[2,128,8,64] bf16[2,128,8,64] bf16[2,128,8,64] - - 128 128 - 1", kScores / 2,
            8 * kHeads},
           {"_cudnn_attention_backward",
            "bf16[2,8,128,64] bf16[2,8,128,64] bf16[2,8,128,64] bf16[2,8,128,64]", 2.5 * kScores,
            16 * kHeads},
           {"add_", "fp32[100,10] fp32[10] 1", 0, 4 * 2010},
           {"roll", "fp64[10,10] (1) (0)", 0, 1600},
           {"threshold_backward", "bf16[100] bf16[100] 0", 0, 600},
           {"_foreach_mul_", "fp32{3,500} -", 0, 4000},
           {"index_select", "fp32[50000,768] 0 int64[8]", 0, 0},
       })) {
    const OperatorWork work = work_of_operator(std::string("aten::") + name, inputs);
    EXPECT_EQ(work.flops, flops) << name;
    EXPECT_EQ(work.bytes, bytes) << name;
  }
}

RC_GTEST_PROP(OperatorWork, IsFiniteForAnyInputs, ()) {
  const auto words = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
      "fp32[]", "fp32[0]", "bf16[9223372036854775807,9,9,9]", "fp16[2,3]", "?[4,4,4,4]", "fp32{1}",
      "fp32{2,9}", "(0)", "(-5,2)", "-", "7", "[", "fp32[-1]"));
  std::string inputs;
  for (const std::string& word : words) inputs += word + " ";
  for (const char* name :
       {"mm", "addmm", "convolution", "cudnn_convolution", "convolution_backward", "_cudnn_rnn",
        "_flash_attention_backward", "_fused_adam_", "cat"}) {
    const OperatorWork work = work_of_operator(std::string("aten::") + name, inputs);
    RC_ASSERT(std::isfinite(work.flops + work.bytes) && work.flops >= 0 && work.bytes >= 0);
  }
}

RC_GTEST_PROP(SequenceIndex, GivesTheLastPlaceOfEachLongestPiece, ()) {
  using Symbols = std::vector<SequenceIndex::Symbol>;
  const auto symbols = rc::gen::container<Symbols>(rc::gen::inRange<SequenceIndex::Symbol>(0, 3));
  const Symbols known = *symbols;
  const Symbols sought = *symbols;
  Index at = 0;
  for (const auto& piece : SequenceIndex(known).pieces_of(sought)) {
    for (; at < piece.sought; ++at) RC_ASSERT(std::ranges::count(known, sought[at]) == 0);
    const auto last_place = [&](Index length) {
      return std::find_end(known.begin(), known.end(), sought.begin() + at,
                           sought.begin() + at + length);
    };
    RC_ASSERT(last_place(piece.length) - known.begin() == piece.known);
    // RC_ASSERT would evaluate both sides of an ||.
    if (at + piece.length < size_of(sought)) RC_ASSERT(last_place(piece.length + 1) == known.end());
    at += piece.length;
  }
  for (; at < size_of(sought); ++at) RC_ASSERT(std::ranges::count(known, sought[at]) == 0);
}

// Two lines launch the same kernels. Only the first `labelled` steps say so.
Trace two_layers(int labelled, const std::function<std::int64_t(int)>& blocks_of) {
  int step = 0;
  return looping(200,
                 [&](Simulation& gpu) {
                   for (const int line : {10, 20}) {
                     if (step < labelled)
                       gpu.label("aten::mm", "bf16[4096,4096] bf16[4096,4096]", line);
                     gpu.launch(kBf16Matmul, line == 10 ? 200_us : 250_us, 0, blocks_of(step));
                     if (step < labelled) gpu.label("aten::add", "fp32[1000] fp32[1000] 1", line);
                     gpu.launch(kAdd, 10_us, 0, blocks_of(step));
                   }
                   if (step < labelled) gpu.label("aten::sum", "fp32[1000]", 30);
                   gpu.launch("reduce", 40_us, 0, blocks_of(step++));
                   gpu.synchronize();
                 })
      .recorded();
}

TEST(Scopes, AFewLabelledStepsLabelTheRestInAnyChunks) {
  for (const Index largest : {100, 600'000}) {
    const Report report =
        analyse(two_layers(4, [](int) { return 1000; }), {.largest_whole = largest});
    EXPECT_NEAR(time_on_line(report, 10), 210_us, 3_us);
    EXPECT_NEAR(time_on_line(report, 20), 260_us, 3_us);
    const GpuTimeTotals totals = totals_of(report.scopes);
    EXPECT_NEAR(totals.with_line, 1, 0.01);
    const double flops = 4 * std::pow(4096, 3);
    EXPECT_NEAR(*report.mfu(totals), flops / *report.mean_step / 989.4e3, 0.01);
  }
}

TEST(Scopes, StepsOfOtherSizesGetTheirLinesButNoShapes) {
  const Report report = analyse(two_layers(4, [](int step) { return 1000 + step; }));
  EXPECT_NEAR(time_on_line(report, 20), 260_us, 3_us);
  const ScopeRow longest = grouped(report.scopes, Grouping::operation).front();
  EXPECT_EQ(longest.name, "aten::mm");
  EXPECT_EQ(longest.inputs, "");
  EXPECT_FALSE(longest.tflops());
}

TEST(Scopes, AnotherThreadsLaunchesDoNotShiftThePositions) {
  int step = 0;
  const Trace trace = looping(200, [&](Simulation& gpu) {
                        for (const int line : {10, 20, 30}) {
                          if (step < 4) gpu.label("aten::add", "", line);
                          gpu.launch(line < 30 ? kAdd : "reduce", line * 10_us);
                          gpu.use_thread(2);
                          if (step * line % 7 < 4)
                            gpu.copy(ActivityKind::to_device, 4, HostMemory::pinned, 1);
                          gpu.use_thread(1);
                        }
                        ++step;
                        gpu.synchronize();
                      }).recorded();
  EXPECT_NEAR(time_on_line(analyse(trace, {.from = 10_ms}), 20), 200_us, 5_us);
}

TEST(Scopes, KernelsThatNoLabelledStepHadGetNone) {
  int step = 0;
  const Trace trace = looping(100, [&](Simulation& gpu) {
                        if (step++ < 5) gpu.label("aten::mm", "bf16[64,64] bf16[64,64]");
                        gpu.launch(step <= 5 ? kBf16Matmul : "nvjet_tst_64x64_64x4", 1_ms);
                        gpu.launch(step <= 5 ? "first" : "second", 1_ms);
                      }).recorded();
  EXPECT_LT(totals_of(analyse(trace).scopes).attributed, 0.05);
}

TEST(Scopes, ShapesOutrankANameForTheLimitAndForAnotherCard) {
  const auto report_on = [](const char* inputs, Nanos time) {
    return analyse(looping(50,
                           [&](Simulation& gpu) {
                             gpu.label("aten::mm", inputs);
                             gpu.launch(kBf16Matmul, time);
                           })
                       .recorded(),
                   {.other_gpus = {parse_other_gpu("H200")}});
  };
  const Report thin = report_on("bf16[8,16384] bf16[16384,16384]", 190_us);
  EXPECT_EQ(thin.kernels.front().limit, Limit::bandwidth);
  EXPECT_NEAR(*thin.scopes.front().gb_per_s(), 2828, 5);
  EXPECT_NEAR(what_if(thin, "gpu:H200").speedup->likely, 1.38, 0.05);
  const Report square = report_on("bf16[4096,4096] bf16[4096,4096]", 190_us);
  EXPECT_EQ(square.kernels.front().limit, Limit::compute);
  EXPECT_NEAR(*square.scopes.front().tflops(), 723, 2);
  EXPECT_NEAR(what_if(square, "gpu:H200").speedup->likely, 1, 0.01);
}

TEST(Scopes, StepsThatLabellingSlowedAreNoPartOfTheTypicalOne) {
  Simulation gpu;
  for (int step = 0; step < 60; ++step) {
    gpu.work(step < 20 ? 300_us : 200_us);
    gpu.launch("first", 10_us);
    gpu.launch("second", 10_us);
    gpu.synchronize();
    if (step == 19) gpu.trace().labelling.push_back({0, gpu.now()});
  }
  const Report report = analyse(gpu.recorded());
  EXPECT_NEAR(*report.mean_step, 240_us, 8_us);
  EXPECT_GT(report.time_in(PhaseKind::labelling), 6_ms);
  EXPECT_NEAR(static_cast<double>(report.steps_in_run()), 60, 1);
}

TEST(KernelNames, SayWhatTheKernelDoes) {
  for (const auto& [name, expected] : std::to_array<std::pair<const char*, const char*>>({
           {"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, int, float>(Params)",
            "gemvx"},
           {"void cutlass::device_kernel<my::GemmKernel>(Params)", "my::GemmKernel"},
           {"void cutlass::device_kernel<flash::enable_sm90<flash::FlashAttnFwdSm90<int, bool> > "
            ">(Params)",
            "flash::FlashAttnFwdSm90"},
           {"void "
            "cutlass::Kernel2<cutlass_80_simt_sgemm_nn_align1>(cutlass_80_simt_sgemm_nn_align1::"
            "Params)",
            "cutlass_80_simt_sgemm_nn_align1"},
           {"void at::native::elementwise_kernel<8, "
            "at::native::GeluCUDAKernelImpl(int)::{lambda()#2}>(int)",
            "elementwise_kernel<GeluCUDAKernelImpl>"},
           {"_ZN17cutlass__5x_cudnn6KernelINS_4conv6kernel23ImplicitGemmConvolutionINS1_"
            "11threadblock",
            "ImplicitGemmConvolution"},
           {"unsigned int count(int)", "count"},
           {"operator()", "operator()"},
           {"Filter::operator()(float*) const", "Filter::operator()"},
           {"Stream::operator<<(int)", "Stream::operator<<"},
           {"main::{lambda(int)#1}::operator()(int) const", "main::{lambda(int)#1}::operator()"},
           {"main::{lambda(int)", "main::{lambda(int)"},
           {"void apply_operator<Add>(float*)", "apply_operator"},
       })) {
    EXPECT_EQ(short_name(name), expected);
  }
}

}  // namespace
}  // namespace gpuwhy::testing
