// How the fake libraries give work to the fake driver.
#pragma once

#include <cuda.h>

#include <functional>
#include <string>
#include <vector>

#include "base/time.hpp"

struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
  std::vector<std::function<void()>> work;
  CUstream origin = nullptr;
  CUstream joined = nullptr;   // a second stream that has entered the capture
  bool has_loose_end = false;  // work on that one, which the origin does not wait for
};

struct CUevent_st {
  gpuwhy::Nanos time = 0;
  CUgraph capture = nullptr;
};

namespace fake {

// Runs it at once, unless that stream is being captured.
void enqueue(CUstream stream, const std::function<void()>& work);

// The current GPU's "kernel" setting.
std::string kernel_fault();

}  // namespace fake
