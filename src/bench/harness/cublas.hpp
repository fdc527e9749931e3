// cuBLASLt, opened at run time.
#pragma once

#include <cublasLt.h>

#include "bench/harness/device.hpp"
#include "gpu/libraries/open_library.hpp"

// The status of a call. The library must be open.
#define CUBLAS(name, ...) \
  reinterpret_cast<decltype(&::name)>(::gpuwhy::compute::cublas_function(#name))(__VA_ARGS__)
// Throws CudaError if the call fails.
#define CUBLAS_CHECKED(name, ...) ::gpuwhy::compute::check_cublas(#name, CUBLAS(name, __VA_ARGS__))

namespace gpuwhy::compute {

// Takes GPUWHY_CUBLAS, or the newest copy up to that major version of CUDA. Throws a UserError with
// the install line.
void open_cublas(int newest_cuda);

void* cublas_function(const char* name);
void check_cublas(std::string_view call, cublasStatus_t status);

struct Layouts {
  cublasLtMatrixLayout_t first, second, result;
};

// Up to eight that cuBLAS's heuristics offer, best first.
std::vector<cublasLtMatmulAlgo_t> algorithms_for(cublasLtHandle_t handle,
                                                 cublasLtMatmulDesc_t operation,
                                                 const Layouts& layouts,
                                                 std::size_t workspace_bytes);

}  // namespace gpuwhy::compute
