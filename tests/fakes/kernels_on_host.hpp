// What the product's kernels need in order to be compiled as plain C++.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <functional>

#undef __shared__
#define __shared__ static thread_local
#undef __launch_bounds__
#define __launch_bounds__(threads)

inline thread_local uint3 blockIdx, threadIdx, blockDim, gridDim;

// Runs the threads of one block, one after another.
struct BlockOnHost {
  const std::function<void()>* kernel = nullptr;
  unsigned next_thread = 0;

  void run_the_rest() {
    while (next_thread < blockDim.x) {
      threadIdx.x = next_thread++;
      (*kernel)();
    }
  }
};
inline thread_local BlockOnHost block_on_host;

// The later threads run inside this call, up to their own barrier. That serves one barrier a
// kernel.
inline void __syncthreads() {
  const unsigned own = threadIdx.x;
  block_on_host.run_the_rest();
  threadIdx.x = own;
}

template <class Number>
void atomicAdd(Number* sum, Number more) {
  *sum += more;
}

inline uint4 __ldcs(const uint4* source) { return *source; }
inline void __stcs(uint4* target, uint4 value) { *target = value; }
inline float rsqrtf(float value) { return 1 / std::sqrt(value); }
