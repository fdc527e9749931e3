#include "support/reports.hpp"

namespace gpuwhy::testing {
namespace {

using Kernels = std::vector<std::pair<std::string, Nanos>>;

const std::string kMatmul = "nvjet_tst_256x128_64x4_1x2_h_bz_coopA_NNT";
const std::string kPlainMatmul = "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize256x128x8_ffma";

std::string aten(const std::string& kernel) { return "void at::native::" + kernel + "(int)"; }
std::string pointwise(const std::string& functor) {
  return aten("vectorized_elementwise_kernel<4, " + functor + " >");
}

Report report_on(const Kernels& step, std::int64_t blocks = 1000) {
  Simulation simulation = looping(30, [&](Simulation& gpu) {
    for (const auto& [name, time] : step) gpu.launch(name, time, 0, blocks);
    gpu.synchronize();
  });
  simulation.trace().framework = Framework::pytorch;
  return analyse(simulation.recorded());
}

// Of the fixes that gain a tenth, best first.
std::vector<std::string> rules_for(const Kernels& step, std::int64_t blocks = 1000) {
  const Report report = report_on(step, blocks);
  std::vector<std::string> rules;
  for (const WhatIf& row : report.what_if) {
    if (row.is_fix() && row.unprofiled_speedup >= 1.1) rules.push_back(row.rule);
  }
  EXPECT_EQ(report.summary.find("healthy") != std::string::npos, rules.empty()) << report.summary;
  return rules;
}

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(BusyGpu, ChainsAreFusedButNotLoneOrCompiledKernels) {
  const std::string add = pointwise("CUDAFunctor_add<c10::BFloat16>");
  EXPECT_THAT(rules_for({{kMatmul, 2_ms}, {add, 1_ms}, {add, 1_ms}, {add, 1_ms}}),
              ElementsAre("compile"));
  EXPECT_THAT(rules_for({{kMatmul, 2_ms}, {add, 3_ms}}), IsEmpty());
  // Each step ends with a wait.
  EXPECT_THAT(rules_for({{add, 3_ms}}), IsEmpty());
  EXPECT_THAT(
      rules_for(
          {{kMatmul, 2_ms}, {"triton_poi_fused_add_0", 2_ms}, {"triton_red_fused_norm_1", 2_ms}}),
      IsEmpty());
}

TEST(BusyGpu, WideMatmulsGetNarrowerTypes) {
  EXPECT_THAT(rules_for({{kPlainMatmul, 20_ms}}), ElementsAre("bf16", "tf32"));
  EXPECT_THAT(rules_for({{"sm90_xmma_gemm_f32f32_tf32f32_f32_nn", 20_ms}}), ElementsAre("bf16"));
  EXPECT_THAT(rules_for({{pointwise("CUDAFunctor_add<double>"), 5_ms}, {kMatmul, 1_ms}}),
              ElementsAre("fp32"));
  EXPECT_THAT(
      rules_for({{aten("norm_kernel<float>(float*, double, double*) "), 5_ms}, {kMatmul, 1_ms}}),
      IsEmpty());
}

TEST(BusyGpu, AttentionIsFusedButNotARouterOrALoss) {
  const std::string softmax =
      "void softmax_warp_forward<float, float, float, 11, false, false>(float*)";
  EXPECT_THAT(rules_for({{kMatmul, 1_ms}, {softmax, 2_ms}, {kMatmul, 1_ms}}),
              ElementsAre("fused-attention"));
  EXPECT_THAT(rules_for({{kMatmul, 1_ms}, {softmax, 10_us}, {kMatmul, 9_ms}}), IsEmpty());
  EXPECT_THAT(rules_for({{kMatmul, 1_ms},
                         {aten("cunn_SoftMaxForward<4, LogSoftMaxForwardEpilogue>"), 2_ms},
                         {kMatmul, 1_ms}}),
              IsEmpty());
}

TEST(BusyGpu, LayoutsAlignmentAndOptimisersHaveTheirRules) {
  EXPECT_THAT(rules_for({{"void cudnn::ops::nchwToNhwcKernel<__half>(int)", 1_ms},
                         {"sm90_xmma_fprop_f16_cudnn", 2_ms}}),
              ElementsAre("channels-last"));
  EXPECT_THAT(rules_for({{"cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1", 5_ms},
                         {kMatmul, 2_ms}}),
              ElementsAre("aligned-sizes"));
  EXPECT_THAT(rules_for({{"cutlass_80_tensorop_bf16_s16816gemm_bf16_128x128_tn_align8", 5_ms}}),
              IsEmpty());
  EXPECT_THAT(rules_for({{kMatmul, 2_ms},
                         {aten("multi_tensor_apply_kernel<LerpFunctor>"), 1_ms},
                         {aten("multi_tensor_apply_kernel<PointwiseOpScalarListFunctor>"), 2_ms}}),
              ElementsAre("fused-optimiser"));
  EXPECT_THAT(
      rules_for({{kMatmul, 2_ms}, {aten("multi_tensor_apply_kernel<FusedAdamMathFunctor>"), 2_ms}}),
      IsEmpty());
}

TEST(BusyGpu, KernelsWithFewBlocksCallForALargerBatch) {
  EXPECT_THAT(rules_for({{kMatmul, 500_us}, {"attention", 500_us}}, 16),
              ElementsAre("larger-batch"));
}

TEST(BusyGpu, ARoundTripIsNoPipelineOfFreshData) {
  const auto first_fix = [](Nanos host_work) {
    return analyse(looping(20,
                           [&](Simulation& gpu) {
                             gpu.copy(ActivityKind::to_device, 256 << 20, HostMemory::pageable);
                             gpu.launch("solve", 2_ms);
                             gpu.copy(ActivityKind::to_host, 256 << 20, HostMemory::pageable);
                             gpu.work(host_work);
                           })
                       .recorded())
        .what_if.front();
  };
  EXPECT_EQ(first_fix(0).rule, "keep-on-gpu");
  EXPECT_GT(first_fix(0).speedup->likely, 20);
  EXPECT_EQ(first_fix(20_ms).rule, "pinned-memory");
}

TEST(Communication, NeedsMoreThanAWordInAName) {
  EXPECT_EQ(report_on({{"my_all_reduce_epilogue", 5_ms}}, 4096).cause, Cause::gpu);
  EXPECT_EQ(report_on({{"triton_poi_fused_all_reduce_0", 5_ms}}, 64).cause, Cause::gpu);
  EXPECT_EQ(report_on({{"my_all_reduce", 5_ms}, {kMatmul, 1_ms}}, 64).cause, Cause::collective);
}

}  // namespace
}  // namespace gpuwhy::testing
