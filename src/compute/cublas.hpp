// cuBLASLt, opened at run time.
#pragma once

#include <cublasLt.h>

#include "compute/device.hpp"

// The status of a call. The library must be open.
#define CUBLAS(name, ...) \
  reinterpret_cast<decltype(&::name)>(::gpuwhy::compute::cublas_function(#name))(__VA_ARGS__)

namespace gpuwhy::compute {

// Takes GPUWHY_CUBLAS, or the newest that suits the driver and the card from the system, a toolkit
// or the active Python. Throws a UserError with the install line.
void open_cublas(int oldest_capability);

void* cublas_function(const char* name);

}  // namespace gpuwhy::compute
