#include "bench/harness/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "base/injected.hpp"
#include "bench/harness/element_values.hpp"
#include "bench/harness/timing.hpp"

namespace gpuwhy::compute {
namespace {

struct Format {
  int least_capability;
  cudaDataType_t stored;
  cublasComputeType_t computed;
  double tolerance;  // of an element's usual size
};

const Format& format_of(Element type) {
  static constexpr auto kFormats = std::to_array<Format>({
      {0, CUDA_R_64F, CUBLAS_COMPUTE_64F, 1e-10},
      {0, CUDA_R_32F, CUBLAS_COMPUTE_32F, 1e-4},
      {80, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 1e-2},
      {70, CUDA_R_16F, CUBLAS_COMPUTE_32F, 1e-2},
      {80, CUDA_R_16BF, CUBLAS_COMPUTE_32F, 5e-2},
      {89, CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F, 1e-1},
  });
  return kFormats.at(static_cast<std::size_t>(type));
}

std::size_t workspace_bytes(const Device& device) {
  return std::min<std::size_t>(64 << 20, device.free_bytes() / 16);
}

}  // namespace

bool has_hardware_for(Element type, int capability) {
  return capability >= format_of(type).least_capability;
}

Gemm::Gemm(const Device& device, Element of, std::size_t side)
    : type(of),
      result_type(of == Element::fp8 ? Element::bf16 : of),
      size(side),
      left(size * size * size_of(type)),
      right(left.size()),
      result(size * size * size_of(result_type)),
      device_(device),
      workspace_(workspace_bytes(device)) {
  device.fill_normal(left, type, 1);
  device.fill_normal(right, type, 2);
  CUBLAS_CHECKED(cublasLtCreate, &handle_);
  CUBLAS_CHECKED(cublasLtMatrixLayoutCreate, &input_layout_, format_of(type).stored, size, size,
                 size);
  CUBLAS_CHECKED(cublasLtMatrixLayoutCreate, &result_layout_, format_of(result_type).stored, size,
                 size, size);
  add_ways(true, false);
  add_ways(false, false);
  add_ways(false, true);
}

Gemm::~Gemm() {
  shielded([&] {
    for (cublasLtMatmulDesc_t operation : operations_) CUBLAS(cublasLtMatmulDescDestroy, operation);
    for (cublasLtMatrixLayout_t layout : {input_layout_, result_layout_})
      CUBLAS(cublasLtMatrixLayoutDestroy, layout);
    CUBLAS(cublasLtDestroy, handle_);
  });
}

void Gemm::add_ways(bool left_transposed, bool right_transposed) {
  cublasLtMatmulDesc_t operation = nullptr;
  CUBLAS_CHECKED(cublasLtMatmulDescCreate, &operation, format_of(type).computed,
                 type == Element::fp64 ? CUDA_R_64F : CUDA_R_32F);
  operations_.push_back(operation);
  const auto set = [&](cublasLtMatmulDescAttributes_t which, auto value) {
    CUBLAS_CHECKED(cublasLtMatmulDescSetAttribute, operation, which, &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, left_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, right_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (type == Element::fp8) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});

  for (const cublasLtMatmulAlgo_t& algorithm : algorithms_for(
           handle_, operation, {input_layout_, input_layout_, result_layout_}, workspace_.size()))
    ways_.push_back({operation, left_transposed, right_transposed, algorithm});
}

void Gemm::enqueue(const Way& way, const Buffer& into) const {
  constexpr std::array<double, 2> kWide{1, 0};
  constexpr std::array<float, 2> kNarrow{1, 0};
  const auto factor = [&](int which) -> const void* {
    return type == Element::fp64 ? static_cast<const void*>(&kWide.at(which)) : &kNarrow.at(which);
  };
  CUBLAS_CHECKED(cublasLtMatmul, handle_, way.operation, factor(0), left.as<void>(), input_layout_,
                 right.as<void>(), input_layout_, factor(1), into.as<void>(), result_layout_,
                 into.as<void>(), result_layout_, &way.algorithm, workspace_.as<void>(),
                 workspace_.size(), nullptr);
}

std::unique_ptr<Gemm> Gemm::largest(const Device& device, Element type) {
  constexpr double kLongest = 30e-3;
  const auto fits = [&](std::size_t side) {
    return 8 * side * side * size_of(type) <= device.free_bytes();
  };
  std::size_t side = 2048;
  while (side > 64 && !fits(side)) side /= 2;
  auto gemm = std::make_unique<Gemm>(device, type, side);
  while (gemm->is_possible() && side < 8192 && fits(2 * side) &&
         8 * device.seconds_for([&] { gemm->enqueue(); }, 1) < 2 * kLongest) {
    gemm.reset();
    gemm = std::make_unique<Gemm>(device, type, side *= 2);
  }
  return gemm->is_possible() ? std::move(gemm) : nullptr;
}

// All are tried once, and the best few again.
void Gemm::search() {
  for (const auto& [kept, bursts] : {std::pair(std::size_t{4}, 1), {1, 3}}) {
    std::vector<std::pair<double, Way>> timed;
    timed.reserve(ways_.size());
    for (const Way& way : ways_)
      timed.emplace_back(std::ranges::min(time_in_bursts(
                             device_, [&] { enqueue(way, result); }, bursts)),
                         way);
    std::ranges::sort(timed, {}, &std::pair<double, Way>::first);
    ways_.resize(std::min(kept, ways_.size()));
    for (std::size_t i = 0; i < ways_.size(); ++i) ways_[i] = timed[i].second;
  }
}

// Matrices are stored by column.
std::vector<double> Gemm::line(const Buffer& matrix, std::size_t index, bool is_column) const {
  const std::size_t element = size_of(type);
  std::vector<double> stored(size);
  const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = matrix.address() + index * element * (is_column ? size : 1),
                           .srcPitch = size * element,
                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                           .dstHost = stored.data(),
                           .dstPitch = is_column ? size * element : element,
                           .WidthInBytes = is_column ? size * element : element,
                           .Height = is_column ? 1 : size};
  CUDA_CHECKED(cuMemcpy2DUnaligned_v2, &copy);
  std::vector<double> values(size);
  for (std::size_t i = 0; i < size; ++i) values[i] = value_at(type, stored.data(), i);
  return values;
}

bool Gemm::is_right() const {
  constexpr int kSamples = 16;
  device_.check_finite(result, result_type);
  bool right_so_far = device_.take_tally() == 0;
  std::minstd_rand random(size);
  for (int sample = 0; sample < kSamples && right_so_far; ++sample) {
    const std::size_t row = random() % size;
    const std::size_t column = random() % size;
    const std::vector<double> across = line(left, row, ways_.front().left_transposed);
    const std::vector<double> down = line(right, column, !ways_.front().right_transposed);
    double stored = 0;
    CUDA_CHECKED(cuMemcpyDtoH_v2, &stored,
                 result.address() + (column * size + row) * size_of(result_type),
                 size_of(result_type));
    const double due = std::inner_product(across.begin(), across.end(), down.begin(), 0.0);
    right_so_far = std::abs(value_at(result_type, &stored, 0) - due) <=
                   format_of(type).tolerance * (std::sqrt(size) + std::abs(due));
  }
  return right_so_far;
}

}  // namespace gpuwhy::compute
