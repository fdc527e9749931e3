#include "base/error.hpp"
#include "support/reports.hpp"

namespace gpuwhy::testing {
namespace {

constexpr const char* kFp32Gemm =
    "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize256x128x8_stage3_ffma";
constexpr const char* kTensorGemm = "nvjet_sm90_tst_320x128_64x3_1x2_h_bz_coopB_NNT";
constexpr const char* kElementwise = "void at::native::vectorized_elementwise_kernel<4, add>(int)";

Trace running(const std::string& kernel, std::int64_t blocks = 1000) {
  return looping(100, [&](Simulation& gpu) { gpu.launch(kernel, 10_ms, 0, blocks); }).recorded();
}

Trace with_readings(Trace trace, GpuReading reading) {
  for (; reading.time < trace.span.end; reading.time += 100_ms)
    trace.devices[0].readings.push_back(reading);
  return trace;
}

WhatIf on_card(const Trace& trace, const std::string& card) {
  return what_if(analyse(trace, {.other_gpus = {parse_other_gpu(card)}}), "gpu:" + card);
}

TEST(KernelKinds, GoByName) {
  for (const auto& [name, kind] :
       {std::pair{kFp32Gemm, KernelKind::fp32_gemm},
        {"volta_sgemm_128x64_nn", KernelKind::fp32_gemm},
        {"cutlass_80_simt_sgemm_128x256_8x4_nt_align1", KernelKind::fp32_gemm},
        {"sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_tilesize128x128x32", KernelKind::tensor_gemm},
        {"ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_nn", KernelKind::tensor_gemm},
        {"cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4", KernelKind::tensor_gemm},
        {"triton_poi_fused_convolution_relu_3", KernelKind::memory_bound},
        {"cudnn::ops::nchwToNhwcKernel<float>", KernelKind::layout},
        {"ncclDevKernel_AllReduce_Sum_f32_RING_LL", KernelKind::collective},
        {"tensorrt_llm::oneShotAllReduceKernel<half>", KernelKind::collective},
        {"MNNVLAllReduce", KernelKind::collective},
        {"small_reduce_then_all_reduce", KernelKind::collective},
        {"small_reduce", KernelKind::memory_bound},
        {"SmallReduce<float>", KernelKind::memory_bound},
        {"SMALL_REDUCE", KernelKind::memory_bound},
        {"AsyncClear", KernelKind::unknown},
        {"my_kernel", KernelKind::unknown}}) {
    EXPECT_EQ(classify_kernel(name), kind) << name;
  }
}

TEST(KernelLimits, TellComputeFromBandwidthFromTooSmall) {
  EXPECT_TRUE(has_finding(analyse(running(kTensorGemm)), "limit:compute"));
  EXPECT_TRUE(has_finding(analyse(running(kElementwise)), "limit:bandwidth"));
  EXPECT_TRUE(has_finding(analyse(running(kElementwise, 4)), "limit:too_small"));
  EXPECT_TRUE(analyse(running("mine")).findings.empty());
}

TEST(KernelLimits, CountersSettleWhatNamesCannot) {
  const GpuReading memory_bound{.sm_active = 0.96, .tensor_active = 0.05, .dram_active = 0.83};
  EXPECT_TRUE(
      has_finding(analyse(with_readings(running("mine"), memory_bound)), "limit:bandwidth"));
  EXPECT_TRUE(
      has_finding(analyse(with_readings(running(kTensorGemm), memory_bound)), "limit:bandwidth"));
}

TEST(KernelLimits, CountersOfAMixSayNothingOfOneMatmul) {
  const GpuReading mix{.sm_active = 0.8, .tensor_active = 0.25, .dram_active = 0.6};
  EXPECT_EQ(analyse(with_readings(running(kTensorGemm), mix)).kernels.at(0).limit, Limit::unknown);
}

TEST(KernelLimits, TensorCoresAreAdvisedOnlyWhereThereAreSome) {
  Trace trace = running(kFp32Gemm);
  EXPECT_GT(what_if(analyse(trace), "fix:gpu").speedup->likely, 8);
  trace.devices[0] = {0, "NVIDIA GeForce GTX 1080", 20, 8LL << 30, 6};
  EXPECT_FALSE(has_finding(analyse(trace), "tensor_cores"));
  EXPECT_FALSE(has_finding(analyse(running(kTensorGemm)), "tensor_cores"));
}

TEST(KernelLimits, LayoutConversionsArePointedOut) {
  EXPECT_TRUE(has_finding(analyse(running("nchwToNhwcKernel")), "layout"));
}

TEST(Sensors, GiveEnergyAndThrottling) {
  const Report report =
      analyse(with_readings(running("mine"), {.watts = 300, .throttle_reasons = 0x04}));
  EXPECT_NEAR(*report.devices[0].sensors.joules, 300 * to_ms(report.window.total()) / 1000, 0.01);
  EXPECT_TRUE(has_finding(report, "power_throttling"));
  EXPECT_FALSE(has_finding(report, "heat_throttling"));
  EXPECT_FALSE(analyse(running("mine")).devices[0].sensors.joules);
}

TEST(OtherCard, ScalesEachKernelByItsLimit) {
  EXPECT_NEAR(on_card(running(kTensorGemm), "H200").speedup->likely, 1, 0.01);
  EXPECT_NEAR(on_card(running(kElementwise), "H200").speedup->likely, 1.38, 0.02);
  EXPECT_LT(on_card(running(kTensorGemm), "rtx a4000").speedup->likely, 0.12);
  EXPECT_GT(on_card(running(kElementwise, 4), "rtx a4000").speedup->likely, 0.7);
}

TEST(OtherCard, IsLessSureOfKernelsItCannotPlace) {
  const Speedup speedup = *on_card(running("mine"), "H200").speedup;
  EXPECT_NEAR(speedup.low, 1, 0.01);
  EXPECT_NEAR(speedup.high, 1.43, 0.01);
}

TEST(OtherCard, SaysIfTheRunWouldNotFit) {
  Simulation gpu = looping(10, [](Simulation& same) { same.launch("mine", 10_ms); });
  gpu.allocate(1_ms, 20LL << 30);
  const Trace trace = gpu.recorded();
  EXPECT_EQ(on_card(trace, "T4").fits_in_memory, false);
  EXPECT_THAT(on_card(trace, "T4").advice, HasSubstr("would not fit"));
  EXPECT_EQ(on_card(trace, "4090").fits_in_memory, true);
}

TEST(OtherCard, IsNotGuessedFromAnUnknownOne) {
  Trace trace = running(kElementwise);
  trace.devices[0].name = "AMD Instinct MI250X";
  EXPECT_FALSE(on_card(trace, "H200").speedup);
}

TEST(OtherGpu, RefusesSenselessFactors) {
  EXPECT_EQ(parse_other_gpu("1.5X").factor, 1.5);
  for (const char* typed : {"0x", "-2x", "nanx", "infx", "2", "", "x"}) {
    EXPECT_THROW(parse_other_gpu(typed), UserError) << typed;
  }
}

}  // namespace
}  // namespace gpuwhy::testing
