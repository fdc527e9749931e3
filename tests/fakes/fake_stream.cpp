// The fake driver's own streams, and their capture.
#include "fake_stream.hpp"

#include <algorithm>
#include <utility>

#include "fake_driver.hpp"

struct CUstream_st {
  CUgraph capturing = nullptr;
};

static CUgraph capture_of(CUstream stream) {
  return reinterpret_cast<std::uintptr_t>(stream) > 2 ? stream->capturing : nullptr;
}

void fake::enqueue(CUstream stream, const std::function<void()>& work) {
  CUgraph graph = capture_of(stream);
  if (graph == nullptr) return work();
  graph->work.push_back(work);
  graph->has_loose_end = graph->has_loose_end || stream != graph->origin;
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
  if (stream == nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  cuGraphCreate(&stream->capturing, 0);
  stream->capturing->origin = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = std::exchange(stream->capturing, nullptr);
  if ((*graph)->joined != nullptr) (*graph)->joined->capturing = nullptr;
  return (*graph)->has_loose_end ? CUDA_ERROR_STREAM_CAPTURE_UNJOINED : CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  *event = {gpuwhy::monotonic_now(), capture_of(stream)};
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  CUgraph graph = event->capture;
  if (graph == nullptr) return CUDA_SUCCESS;
  if (stream == graph->origin) {
    graph->has_loose_end = false;
  } else {
    stream->capturing = graph;
    graph->joined = stream;
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph) { return CUDA_SUCCESS; }
CUresult cuGraphUpload(CUgraphExec, CUstream) { return CUDA_SUCCESS; }

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned word, size_t count, CUstream stream) {
  fake::enqueue(stream, [=] { std::fill_n(reinterpret_cast<unsigned*>(to), count, word); });
  return CUDA_SUCCESS;
}

}  // extern "C"
