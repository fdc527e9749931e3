// The fake driver's current context, streams and green contexts. A context's handle holds its
// device, and a green one's also its number of SMs.
#include <vector>

#include "fake_driver.hpp"

namespace {

constexpr std::intptr_t kDevices = 256;
constexpr unsigned kSmStep = 8;

thread_local std::vector<CUcontext> stack{nullptr};

}  // namespace

CUcontext fake::context_of(CUdevice device, unsigned sms) {
  return reinterpret_cast<CUcontext>(device + 1 + kDevices * sms);
}

CUdevice fake::current_device() {
  return static_cast<int>(reinterpret_cast<std::intptr_t>(stack.back()) % kDevices) - 1;
}

extern "C" {

CUresult cuCtxSetCurrent(CUcontext context) {
  stack.back() = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = stack.back();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  *context = stack.back();
  stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = fake::current_device();
  return *device < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream, CUcontext* context) { return cuCtxGetCurrent(context); }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource* all, CUdevResourceType) {
  return fake::with_gpu(device,
                        [&](fake::Json& gpu) { return fake::take(gpu, "sms", &all->sm.smCount); });
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* own, CUdevResourceType type) {
  own->sm.smCount = reinterpret_cast<std::intptr_t>(context) / kDevices;
  return own->sm.smCount > 0 ? CUDA_SUCCESS
                             : cuDeviceGetDevResource(fake::current_device(), own, type);
}

CUresult cuDevSmResourceSplitByCount(CUdevResource* part, unsigned*, const CUdevResource*,
                                     CUdevResource*, unsigned, unsigned least) {
  part->sm.smCount = (least + kSmStep - 1) / kSmStep * kSmStep;
  return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource* part, unsigned) {
  *description = reinterpret_cast<CUdevResourceDesc>(std::intptr_t{part->sm.smCount});
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice device,
                          unsigned) {
  *green = reinterpret_cast<CUgreenCtx>(
      fake::context_of(device, reinterpret_cast<std::intptr_t>(description)));
  return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  *context = reinterpret_cast<CUcontext>(green);
  return CUDA_SUCCESS;
}

}  // extern "C"
