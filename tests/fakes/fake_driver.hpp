#pragma once

#include <cuda.h>

#include "nvml_state.hpp"

namespace fake {

CUresult with_gpu(CUdevice device, const Answer& answer);
// -1 without a context.
CUdevice current_device();

}  // namespace fake
