#include "bench/harness/graph.hpp"

#include <algorithm>

namespace gpuwhy::compute {

Graph::Graph(const Device& device, const std::function<void()>& enqueue)
    : stream_(device.stream()) {
  // Relaxed, since other threads go on using their own GPUs.
  CUDA_CHECKED(cuStreamBeginCapture_v2, stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
  enqueue();
  CUgraph graph = nullptr;
  CUDA_CHECKED(cuStreamEndCapture, stream_, &graph);
  CUDA_CHECKED(cuGraphInstantiateWithFlags, &executable_, graph, 0);
  CUDA_CHECKED(cuGraphDestroy, graph);
  // Otherwise the first launch would pay for this.
  CUDA_CHECKED(cuGraphUpload, executable_, stream_);
}

Graph::~Graph() { CUDA_DRIVER(cuGraphExecDestroy, executable_); }

void Graph::launch() const { CUDA_CHECKED(cuGraphLaunch, executable_, stream_); }

double seconds_as_graph(const Device& device, const std::function<void()>& enqueue) {
  constexpr double kLongEnough = 2e-3;
  // Libraries load and allocate on first use, which a capture forbids.
  enqueue();
  const Graph graph(device, enqueue);
  const double once = device.seconds_for([&] { graph.launch(); }, 1);
  const int repeats = static_cast<int>(std::min(kLongEnough / once, 10.0));
  return repeats < 2 ? once : device.seconds_for([&] { graph.launch(); }, repeats) / repeats;
}

}  // namespace gpuwhy::compute
