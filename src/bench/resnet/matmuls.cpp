#include "bench/resnet/matmuls.hpp"

#include <fmt/format.h>

#include <array>

#include "base/injected.hpp"
#include "bench/harness/graph.hpp"

namespace gpuwhy::resnet {
namespace {

// The other half holds the slices' results.
constexpr std::size_t kLibrarysBytes = Matmuls::kWorkspaceBytes / 2;
constexpr unsigned kMostOffers = 8;

cudaDataType_t stored_as(Element type) { return type == Element::fp16 ? CUDA_R_16F : CUDA_R_32F; }

std::string name_in_cache(const Matmul& of) {
  return fmt::format("matmul-{}x{}x{}-{:d}{:d}{:d}{:d}{:d}-{}-{}", of.rows, of.columns, of.depth,
                     of.left.is_transposed, of.right.is_transposed, of.addend != nullptr,
                     of.bias != nullptr, of.mask != nullptr, name_of(of.input_type),
                     name_of(of.result_type));
}

// A small result with a great depth fills the GPU only if the depth is cut into slices.
bool can_slice(const Matmul& of, unsigned slices) {
  const bool is_plain_sum =
      of.left.is_transposed && !of.right.is_transposed && of.result_type == Element::fp32;
  return slices == 1 ||
         (is_plain_sum && slices > 0 && of.depth % slices == 0 && of.depth / slices >= 256 &&
          slices * of.rows * of.columns * sizeof(float) <= kLibrarysBytes);
}

template <class Value>
void set_attribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t which,
                   Value value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some values are pointers
  CUBLAS_CHECKED(cublasLtMatmulDescSetAttribute, operation, which, &value, sizeof value);
}

}  // namespace

// cuBLAS stores by column, so it makes the transposed result from the factors in the other order.
struct Matmuls::Description {
  Description(const Matmul& of, unsigned slice_count) : slices(slice_count) {
    cublasLtMatmulDesc_t made = nullptr;
    // Not TF32: a variance is the difference of two of its results.
    CUBLAS_CHECKED(cublasLtMatmulDescCreate, &made, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    operation = {made,
                 [](auto* own) { shielded([&] { CUBLAS(cublasLtMatmulDescDestroy, own); }); }};
    const auto turn = [](const Matmul::Factor& factor) {
      return factor.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    set_attribute(made, CUBLASLT_MATMUL_DESC_TRANSA, turn(of.right));
    set_attribute(made, CUBLASLT_MATMUL_DESC_TRANSB, turn(of.left));
    if (of.bias != nullptr) {
      set_attribute(made, CUBLASLT_MATMUL_DESC_EPILOGUE,
                    of.mask != nullptr ? CUBLASLT_EPILOGUE_RELU_AUX_BIAS : CUBLASLT_EPILOGUE_BIAS);
    }
    if (of.mask != nullptr)
      set_attribute(made, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD,
                    static_cast<std::int64_t>(of.columns));
    aim_at(of);
    left = layout(of.input_type, of.rows, of.depth / slices, of.left.is_transposed);
    right = layout(of.input_type, of.depth / slices, of.columns, of.right.is_transposed);
    result = layout(of.result_type, of.rows, of.columns, false);
  }

  void aim_at(const Matmul& of) const {
    if (of.bias != nullptr) set_attribute(&*operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, of.bias);
    if (of.mask != nullptr)
      set_attribute(&*operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, of.mask);
  }

  using Layout = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;

  Layout layout(Element type, std::size_t rows, std::size_t columns, bool is_transposed) const {
    if (is_transposed) std::swap(rows, columns);
    cublasLtMatrixLayout_t made = nullptr;
    CUBLAS_CHECKED(cublasLtMatrixLayoutCreate, &made, stored_as(type), columns, rows, columns);
    Layout owner(made,
                 [](auto* own) { shielded([&] { CUBLAS(cublasLtMatrixLayoutDestroy, own); }); });
    const std::size_t stride = rows * columns;
    if (slices == 1) return owner;
    CUBLAS_CHECKED(cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                   &slices, sizeof slices);
    CUBLAS_CHECKED(cublasLtMatrixLayoutSetAttribute, made,
                   CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride);
    return owner;
  }

  unsigned slices;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation;
  Layout left, right, result;
};

Matmuls::Matmuls(const Launcher& kernels, char* workspace)
    : kernels_(kernels), workspace_(workspace) {
  cublasLtHandle_t made = nullptr;
  CUBLAS_CHECKED(cublasLtCreate, &made);
  handle_ = {made, [](auto* own) { shielded([&] { CUBLAS(cublasLtDestroy, own); }); }};
}

std::vector<Matmuls::Plan> Matmuls::offers(const Matmul& matmul, unsigned slices) const {
  if (!can_slice(matmul, slices)) return {};
  const auto of = std::make_shared<const Description>(matmul, slices);
  std::vector<Plan> plans;
  for (const cublasLtMatmulAlgo_t& algorithm : compute::algorithms_for(
           handle_.get(), &*of->operation, {&*of->right, &*of->left, &*of->result}, kLibrarysBytes))
    plans.push_back({of, algorithm});
  return plans;
}

bool Matmuls::prepare(const Matmul& matmul, const EngineCache& cache) {
  const std::string key = name_in_cache(matmul);
  if (plans_.contains(key)) return true;
  if (const auto choice = cache.find_choice(key)) {
    const std::vector<Plan> plans = offers(matmul, *choice / kMostOffers);
    if (*choice % kMostOffers < plans.size())
      return plans_.emplace(key, plans[*choice % kMostOffers]).second;
  }
  double least = INFINITY;
  unsigned choice = 0;
  for (unsigned slices = 1; slices <= 256; slices *= 2) {
    const std::vector<Plan> plans = offers(matmul, slices);
    for (unsigned i = 0; i < std::min<std::size_t>(plans.size(), kMostOffers); ++i) {
      const auto seconds = seconds_of(matmul, plans[i]);
      if (!seconds || *seconds >= least) continue;
      least = *seconds;
      choice = slices * kMostOffers + i;
      plans_[key] = plans[i];
    }
  }
  if (choice > 0) cache.keep_choice(key, choice);
  return choice > 0;
}

std::optional<double> Matmuls::seconds_of(const Matmul& matmul, const Plan& plan) const try {
  return compute::seconds_as_graph(kernels_.device, [&] { enqueue(matmul, plan); });
} catch (const compute::CudaError&) {
  // An algorithm may refuse to run. A failure that broke the context is thrown again here.
  kernels_.device.wait();
  return std::nullopt;
}

void Matmuls::enqueue(const Matmul& matmul, const Plan& plan) const {
  const Description& of = *plan.description;
  of.aim_at(matmul);
  auto* parts = reinterpret_cast<float*>(workspace_ + kLibrarysBytes);
  void* result = of.slices > 1 ? parts : matmul.result;
  const float one = 1;
  const float weight = matmul.addend != nullptr ? matmul.weight : 0;
  CUBLAS_CHECKED(cublasLtMatmul, handle_.get(), &*of.operation, &one, matmul.right.values,
                 &*of.right, matmul.left.values, &*of.left, &weight,
                 matmul.addend != nullptr ? matmul.addend : result, &*of.result, result,
                 &*of.result, &plan.algorithm, workspace_, kLibrarysBytes,
                 kernels_.device.stream());
  if (of.slices == 1) return;
  kernels_.add_slices({parts, static_cast<float*>(matmul.result), of.slices,
                       static_cast<unsigned>(matmul.rows * matmul.columns)});
}

void Matmuls::enqueue(const Matmul& matmul) const {
  enqueue(matmul, plans_.at(name_in_cache(matmul)));
}

}  // namespace gpuwhy::resnet
