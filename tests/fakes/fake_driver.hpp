#pragma once

#include <cuda.h>

#include "nvml_state.hpp"

namespace fake {

CUresult with_gpu(CUdevice device, const Answer& answer);
// -1 without a context.
CUdevice current_device();
// With `sms`, a green context.
CUcontext context_of(CUdevice device, unsigned sms = 0);
// Takes the memory for one module.
void load_code();

}  // namespace fake
