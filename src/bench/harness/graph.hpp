#pragma once

#include "bench/harness/device.hpp"

namespace gpuwhy::compute {

// Work that is captured once and launched as one. The device must have its own stream.
class Graph {
 public:
  Graph(const Device& device, const std::function<void()>& enqueue);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  void launch() const;

 private:
  CUstream stream_;
  CUgraphExec executable_ = nullptr;
};

// The GPU's time for the work, free of the host's. It runs several times.
double seconds_as_graph(const Device& device, const std::function<void()>& enqueue);

}  // namespace gpuwhy::compute
