// How the fake libraries give work to the fake driver.
#pragma once

#include <cuda.h>

#include <functional>
#include <string>
#include <vector>

struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
  std::vector<std::function<void()>> work;
};

namespace fake {

// Runs it at once, unless that stream is being captured.
void enqueue(CUstream stream, const std::function<void()>& work);

// The current GPU's "kernel" setting.
std::string kernel_fault();

}  // namespace fake
