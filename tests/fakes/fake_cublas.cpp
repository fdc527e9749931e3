// A fake libcublasLt that multiplies on the host. As the real one, it takes fp8 in one layout.
#include <cblas.h>
#include <cublasLt.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "bench/harness/element_values.hpp"
#include "fake_stream.hpp"

using namespace gpuwhy::compute;

namespace {

struct Layout {
  Element type;
  int rows, columns;
  int batch = 1;  // packed
};

struct Operation {
  bool left_transposed = false, right_transposed = false, is_tf32 = false;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void* bias = nullptr;
  unsigned char* mask = nullptr;
};

Layout& layout_of(cublasLtMatrixLayout_t handle) { return *reinterpret_cast<Layout*>(handle); }
Operation& operation_of(cublasLtMatmulDesc_t handle) {
  return *reinterpret_cast<Operation*>(handle);
}

struct Matrix {
  std::size_t count() const { return std::size_t{1} * layout.rows * layout.columns; }

  std::vector<double> values() const {
    std::vector<double> all(count() * layout.batch);
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = value_at(layout.type, const_cast<void*>(data), i);
    return all;
  }

  const void* data;
  Layout layout;
};

double to_tf32(double value) {
  return std::bit_cast<float>((std::bit_cast<unsigned>(static_cast<float>(value)) + 0x1000) &
                              ~0x1FFFU);
}

void multiply(const Operation& operation, const Matrix& left, const Matrix& right, double beta,
              const Matrix& addend, void* result) {
  const Layout& shape = addend.layout;
  std::vector<double> lefts = left.values(), rights = right.values();
  if (operation.is_tf32) {
    for (auto* values : {&lefts, &rights})
      std::ranges::transform(*values, values->begin(), to_tf32);
  }
  std::vector<double> sums =
      beta != 0 ? addend.values() : std::vector<double>(addend.count() * shape.batch);
  const auto turn = [](bool is_transposed) { return is_transposed ? CblasTrans : CblasNoTrans; };
  for (int i = 0; i < shape.batch; ++i) {
    cblas_dgemm(CblasColMajor, turn(operation.left_transposed), turn(operation.right_transposed),
                shape.rows, shape.columns,
                operation.left_transposed ? left.layout.rows : left.layout.columns, 1,
                &lefts[i * left.count()], left.layout.rows, &rights[i * right.count()],
                right.layout.rows, beta, &sums[i * addend.count()], shape.rows);
  }
  const bool has_relu = operation.epilogue == CUBLASLT_EPILOGUE_RELU_AUX_BIAS;
  if (has_relu) std::fill_n(operation.mask, sums.size() / 8, 0);
  as_elements(shape.type, result, [&](auto* elements) {
    for (std::size_t i = 0; i < sums.size(); ++i) {
      if ((operation.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0)
        sums[i] += value_at(shape.type, operation.bias, i % shape.rows);
      if (has_relu && sums[i] > 0) operation.mask[i / 8] |= 1 << i % 8;
      elements[i] = static_cast<std::remove_pointer_t<decltype(elements)>>(
          has_relu && sums[i] < 0 ? 0 : sums[i]);
    }
  });
}

}  // namespace

#define SUCCEEDS(name, ...) \
  cublasStatus_t name(__VA_ARGS__) { return CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int* value) {
  *value = type == MAJOR_VERSION ? CUBLAS_VER_MAJOR : 0;
  return CUBLAS_STATUS_SUCCESS;
}

SUCCEEDS(cublasLtCreate, cublasLtHandle_t*)
SUCCEEDS(cublasLtDestroy, cublasLtHandle_t)
SUCCEEDS(cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t)
SUCCEEDS(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t)
SUCCEEDS(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreference_t*)
SUCCEEDS(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t)
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute, cublasLtMatmulPreference_t,
         cublasLtMatmulPreferenceAttributes_t, const void*, size_t)

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t) {
  const Element element = type == CUDA_R_64F    ? Element::fp64
                          : type == CUDA_R_32F  ? Element::fp32
                          : type == CUDA_R_16F  ? Element::fp16
                          : type == CUDA_R_16BF ? Element::bf16
                                                : Element::fp8;
  *handle = reinterpret_cast<cublasLtMatrixLayout_t>(
      new Layout{element, static_cast<int>(rows), static_cast<int>(columns)});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t which,
                                                const void* value, size_t size) {
  if (which == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
    std::memcpy(&layout_of(handle).batch, value, size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle, cublasComputeType_t computed,
                                        cudaDataType_t) {
  *handle = reinterpret_cast<cublasLtMatmulDesc_t>(
      new Operation{.is_tf32 = computed == CUBLAS_COMPUTE_32F_FAST_TF32});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t which,
                                              const void* value, size_t size) {
  Operation& operation = operation_of(handle);
  const auto transposes = [&] {
    return *static_cast<const cublasOperation_t*>(value) == CUBLAS_OP_T;
  };
  if (which == CUBLASLT_MATMUL_DESC_TRANSA) operation.left_transposed = transposes();
  if (which == CUBLASLT_MATMUL_DESC_TRANSB) operation.right_transposed = transposes();
  if (which == CUBLASLT_MATMUL_DESC_EPILOGUE) std::memcpy(&operation.epilogue, value, size);
  if (which == CUBLASLT_MATMUL_DESC_BIAS_POINTER) std::memcpy(&operation.bias, value, size);
  if (which == CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER) std::memcpy(&operation.mask, value, size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t left, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t*, int* count) {
  *count = 1;
  return layout_of(left).type == Element::fp8 && !operation_of(operation).left_transposed
             ? CUBLAS_STATUS_NOT_SUPPORTED
             : CUBLAS_STATUS_SUCCESS;
}

// Alpha is always 1, and beta is 0 for fp64.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void*,
                              const void* left, cublasLtMatrixLayout_t left_layout,
                              const void* right, cublasLtMatrixLayout_t right_layout,
                              const void* beta, const void* addend, cublasLtMatrixLayout_t,
                              void* result, cublasLtMatrixLayout_t result_layout,
                              const cublasLtMatmulAlgo_t*, void*, size_t, cudaStream_t stream) {
  if (fake::kernel_fault() == "only_loss") return CUBLAS_STATUS_SUCCESS;
  fake::enqueue(
      stream,
      std::bind_front(multiply, operation_of(operation), Matrix{left, layout_of(left_layout)},
                      Matrix{right, layout_of(right_layout)}, *static_cast<const float*>(beta),
                      Matrix{addend, layout_of(result_layout)}, result));
  return CUBLAS_STATUS_SUCCESS;
}
