// Two threads, one with a graph, run until a file named "stop" appears and check their results.
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <thread>

namespace {

constexpr int kBlocks = 4096, kThreads = 256, kLaunches = 4;
std::atomic<bool> is_right = true;

__global__ void scramble(unsigned* values) {
  unsigned& value = values[blockIdx.x * blockDim.x + threadIdx.x];
  unsigned state = value;
  for (int round = 0; round < 10000; ++round) state = state * 1664525U + (state >> 16) + 1;
  value = state;
}

void work(bool uses_graph) {
  constexpr std::size_t kBytes = sizeof(unsigned) * kBlocks * kThreads;
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  unsigned *values = nullptr, *result = nullptr;
  cudaMalloc(&values, kBytes);
  cudaMallocHost(&result, sizeof *result);
  const auto enqueue = [&] {
    cudaMemsetAsync(values, 0, kBytes, stream);
    for (int i = 0; i < kLaunches; ++i) scramble<<<kBlocks, kThreads, 0, stream>>>(values);
    cudaMemcpyAsync(result, values, sizeof *result, cudaMemcpyDeviceToHost, stream);
  };
  cudaGraphExec_t runnable = nullptr;
  if (uses_graph) {
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    enqueue();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&runnable, graph);
  }
  const auto step = [&] {
    *result = 0;
    uses_graph ? void(cudaGraphLaunch(runnable, stream)) : enqueue();
    if (cudaStreamSynchronize(stream) != cudaSuccess || *result == 0) is_right = false;
    return *result;
  };
  const unsigned first = step();
  if (uses_graph) std::puts("ready");
  std::fflush(stdout);
  while (!std::filesystem::exists("stop")) {
    if (step() != first) is_right = false;
  }
}

}  // namespace

int main() {
  std::thread beside(work, false);
  work(true);
  beside.join();
  std::puts(is_right ? "right" : "wrong");
}
