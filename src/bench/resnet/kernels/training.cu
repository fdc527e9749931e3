// The entry points of the training kernels.
#include <cmath>

#include "bench/resnet/kernels/fold.hpp"
#include "bench/resnet/kernels/list.hpp"
#include "bench/resnet/kernels/loss.hpp"
#include "bench/resnet/kernels/pool.hpp"
#include "bench/resnet/kernels/weights.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
using Half = __half;
#endif

using namespace gpuwhy::resnet;

#define ENTRY(name, Value, Argument, ...)                                          \
  extern "C" __global__ void __launch_bounds__(kThreads) name(Argument argument) { \
    using T = Value;                                                               \
    __VA_ARGS__(argument);                                                         \
  }
#define ENTRIES(name, Argument, ...) \
  ENTRY(name##_fp16, Half, Argument, __VA_ARGS__) ENTRY(name##_fp32, float, Argument, __VA_ARGS__)

GPUWHY_TRAINING_KERNELS(ENTRIES)
