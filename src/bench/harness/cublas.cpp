#include "bench/harness/cublas.hpp"

#include <fmt/format.h>

#include <array>

namespace gpuwhy::compute {
namespace {

void* cublas_library = nullptr;

}  // namespace

void open_cublas(int newest_cuda) {
  const bool takes_13 = newest_cuda >= 13;
  std::vector<std::string> sonames{"libcublasLt.so.12"};
  if (takes_13) sonames.insert(sonames.begin(), "libcublasLt.so.13");
  cublas_library = open_library("GPUWHY_CUBLAS", sonames);
  if (cublas_library == nullptr) {
    throw UserError(fmt::format("no cuBLAS suits this driver and card. Run: pip install {}",
                                takes_13 ? "'nvidia-cublas==13.*'" : "nvidia-cublas-cu12"));
  }
}

void* cublas_function(const char* name) {
  void* function = dlsym(cublas_library, name);
  if (function == nullptr)
    throw UserError(fmt::format("this cuBLAS has no {}. Use libcublasLt.so.12 or later.", name));
  return function;
}

void check_cublas(std::string_view call, cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw CudaError(fmt::format("{} gave status {}", call, static_cast<int>(status)));
}

std::vector<cublasLtMatmulAlgo_t> algorithms_for(cublasLtHandle_t handle,
                                                 cublasLtMatmulDesc_t operation,
                                                 const Layouts& layouts,
                                                 std::size_t workspace_bytes) {
  cublasLtMatmulPreference_t preference = nullptr;
  CUBLAS_CHECKED(cublasLtMatmulPreferenceCreate, &preference);
  CUBLAS(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
         &workspace_bytes, sizeof workspace_bytes);
  std::array<cublasLtMatmulHeuristicResult_t, 8> offers{};
  int count = 0;
  const cublasStatus_t status =
      CUBLAS(cublasLtMatmulAlgoGetHeuristic, handle, operation, layouts.first, layouts.second,
             layouts.result, layouts.result, preference, offers.size(), offers.data(), &count);
  CUBLAS(cublasLtMatmulPreferenceDestroy, preference);
  std::vector<cublasLtMatmulAlgo_t> algorithms;
  for (int i = 0; status == CUBLAS_STATUS_SUCCESS && i < count; ++i)
    algorithms.push_back(offers.at(i).algo);
  return algorithms;
}

}  // namespace gpuwhy::compute
