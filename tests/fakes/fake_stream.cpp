// The fake driver's own streams, and their capture.
#include "fake_stream.hpp"

#include <algorithm>
#include <utility>

#include "fake_driver.hpp"

struct CUstream_st {
  CUgraph capturing = nullptr;
};

void fake::enqueue(CUstream stream, const std::function<void()>& work) {
  const bool is_own = reinterpret_cast<std::uintptr_t>(stream) > 2;
  if (is_own && stream->capturing != nullptr) return stream->capturing->work.push_back(work);
  work();
}

std::string fake::kernel_fault() {
  std::string way;
  with_gpu(current_device(), [&](Json& gpu) {
    if (member(gpu, "kernel").IsString()) way = member(gpu, "kernel").GetString();
    return NVML_SUCCESS;
  });
  return way;
}

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  *stream = new CUstream_st;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode) {
  return stream != nullptr ? cuGraphCreate(&stream->capturing, 0)
                           : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = std::exchange(stream->capturing, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph) { return CUDA_SUCCESS; }
CUresult cuGraphUpload(CUgraphExec, CUstream) { return CUDA_SUCCESS; }

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned word, size_t count, CUstream stream) {
  fake::enqueue(stream, [=] { std::fill_n(reinterpret_cast<unsigned*>(to), count, word); });
  return CUDA_SUCCESS;
}

}  // extern "C"
