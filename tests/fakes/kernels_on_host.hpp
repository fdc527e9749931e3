// What the product's kernels need in order to be compiled as plain C++.
#pragma once

#include <cuda_runtime_api.h>

inline thread_local uint3 blockIdx, threadIdx, blockDim, gridDim;

template <class Number>
void atomicAdd(Number* sum, Number more) {
  *sum += more;
}

inline uint4 __ldcs(const uint4* source) { return *source; }
inline void __stcs(uint4* target, uint4 value) { *target = value; }
