// The fake driver's work. It runs the product's own kernels on the host, as they are enqueued.
//
// A GPU may have "kernel": "hang"; "wrong" for doctor's kernel; "stuck_bit" in its memory; or
// "only_loss", which skips the rest of training so that long runs are quick.
#include <unistd.h>

#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "base/time.hpp"
#include "bench/harness/elements.hpp"
#include "bench/resnet/kernels/arguments.hpp"
#include "bench/resnet/kernels/list.hpp"
#include "fake_driver.hpp"
#include "fake_stream.hpp"
#include "kernels_on_host.hpp"

using gpuwhy::compute::Count;
using gpuwhy::compute::Element;

extern "C" {
using Copy = void(uint4*, const uint4*);
Copy copy_1, copy_2, copy_4, stream_1, stream_2, stream_4;
void nothing();
void fill_normal(void*, Count, Element, Count);
void count_not_finite(void*, Count, Element, Count*);
void count_differences(uint4*, const uint4*, Count, Count*);
void write_pattern(Count*, Count, unsigned);
void check_pattern(const Count*, Count, unsigned, Count*);
#define DECLARE(name, Argument, ...) \
  void name##_fp16(gpuwhy::resnet::Argument), name##_fp32(gpuwhy::resnet::Argument);
GPUWHY_TRAINING_KERNELS(DECLARE)
}

struct CUfunc_st {
  template <class... Parameters>
  CUfunc_st(void (*kernel)(Parameters...))
      : bind([kernel](void** arguments) {
          return [&]<std::size_t... kAt>(std::index_sequence<kAt...>)->std::function<void()> {
            return [kernel, values = std::tuple(*static_cast<Parameters*>(arguments[kAt])...)] {
              std::apply(kernel, values);
            };
          }
          (std::index_sequence_for<Parameters...>{});
        }) {}
  // Copies the arguments.
  std::function<std::function<void()>(void**)> bind;
};

namespace {

void scale_and_count(std::uint32_t* values, std::uint32_t factor) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = values[i] * factor + i;
}

auto& kernels = *new std::map<std::string, CUfunc_st>{
#define KERNEL(name) {#name, name}
#define BOTH(name, ...) KERNEL(name##_fp16), KERNEL(name##_fp32),
    GPUWHY_TRAINING_KERNELS(BOTH) KERNEL(scale_and_count),
    KERNEL(nothing),
    KERNEL(copy_1),
    KERNEL(copy_2),
    KERNEL(copy_4),
    KERNEL(stream_1),
    KERNEL(stream_2),
    KERNEL(stream_4),
    KERNEL(fill_normal),
    KERNEL(count_not_finite),
    KERNEL(count_differences),
    KERNEL(write_pattern),
    KERNEL(check_pattern)};

void run_grid(const std::function<void()>& kernel, unsigned blocks, unsigned threads) {
  while (fake::kernel_fault() == "hang") pause();
  gridDim.x = blocks;
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
    (block_on_host = {&kernel}).run_the_rest();
}

template <class To, class From>
CUresult copy(To to, From from, std::size_t bytes) {
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes);
  return CUDA_SUCCESS;
}

}  // namespace

#undef cuEventElapsedTime

extern "C" {

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  *function = &kernels.at(name);
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, size_t) {
  *blocks = 3;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream stream, void** arguments, void**) {
  if (fake::with_gpu(fake::current_device(), [](fake::Json&) { return NVML_SUCCESS; }) !=
      CUDA_SUCCESS)
    return CUDA_ERROR_LAUNCH_FAILED;
  const std::string fault = fake::kernel_fault();
  const auto is = [&](const char* name) { return function == &kernels.at(name); };
  if (fault == "only_loss" && !is("softmax_loss_fp16") && !is("softmax_loss_fp32"))
    return CUDA_SUCCESS;
  fake::enqueue(stream,
                [=, kernel = function->bind(arguments)] { run_grid(kernel, blocks, threads); });
  if (is("scale_and_count") && fault == "wrong")
    (*static_cast<std::uint32_t**>(arguments[0]))[blocks * threads - 1] ^= 4;
  if (is("write_pattern") && fault == "stuck_bit") (*static_cast<Count**>(arguments[0]))[100] |= 1;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return copy(to, from, bytes);
}
CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) { return copy(to, from, bytes); }
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  return copy(to, from, bytes);
}
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  return copy(to, from, bytes);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
                           CUstream) {
  return copy(to, from, bytes);
}

CUresult cuCtxEnablePeerAccess(CUcontext, unsigned) { return CUDA_SUCCESS; }

// Only to the host.
CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* shape) {
  for (std::size_t row = 0; row < shape->Height; ++row)
    copy(static_cast<char*>(shape->dstHost) + row * shape->dstPitch,
         shape->srcDevice + row * shape->srcPitch, shape->WidthInBytes);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  *memory = std::malloc(bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  std::free(memory);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  *milliseconds = static_cast<float>(gpuwhy::to_ms(end->time - start->time));
  return CUDA_SUCCESS;
}

}  // extern "C"
