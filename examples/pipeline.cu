// An acquire, process, output loop, in three forms:
//
//   pipeline cpu         the CPU does the processing
//   pipeline gpu         the GPU does, taking turns with the CPU
//   pipeline overlapped  the GPU processes one frame while the CPU acquires the next
//
// A second argument sets the number of frames. For the same number, all print about the same
// checksum.
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <nvtx3/nvToolsExt.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

constexpr int kSamples = 1 << 12;
constexpr std::size_t kBytes = kSamples * sizeof(float);
constexpr int kThreadsPerBlock = 32;
constexpr int kReadsPerSample = 100;
constexpr int kRounds = 200000;

class Range {
 public:
  explicit Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
};

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(result));
  std::exit(1);
}

// Lets a damped oscillator settle, starting from one sample.
__host__ __device__ float settle(float sample) {
  float position = sample;
  float speed = 0;
  for (int round = 0; round < kRounds; ++round) {
    speed = 0.999999F * speed - 0.001F * position;
    position += 0.001F * speed;
  }
  return position;
}

__global__ void settle_all(float* frame) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  frame[index] = settle(frame[index]);
}

// Stands in for a sensor.
[[gnu::noinline]] void acquire(float* frame, int number) {
  const Range range("acquire");
  std::uint32_t state = number + 1;
  for (int i = 0; i < kSamples; ++i) {
    for (int read = 0; read < kReadsPerSample; ++read)
      state = state * 1664525U + 1013904223U + (state >> 16);
    frame[i] = static_cast<float>(state >> 8) / (1 << 24);
  }
}

[[gnu::noinline]] double output(const float* frame) {
  const Range range("output");
  double sum = 0;
  for (int i = 0; i < kSamples; ++i) sum += frame[i];
  return sum;
}

// A frame in pinned host memory, its twin on the GPU, and the event that says when it is done.
class GpuFrame {
 public:
  GpuFrame() {
    check(cudaMallocHost(&host_, kBytes));
    check(cudaMalloc(&device_, kBytes));
    check(cudaEventCreate(&done_));
  }
  GpuFrame(const GpuFrame&) = delete;
  GpuFrame& operator=(const GpuFrame&) = delete;
  ~GpuFrame() {
    cudaEventDestroy(done_);
    cudaFree(device_);
    cudaFreeHost(host_);
  }

  float* samples() { return host_; }

  void start_processing() {
    const Range range("process");
    check(cudaMemcpyAsync(device_, host_, kBytes, cudaMemcpyHostToDevice));
    const cudaLaunchConfig_t grid{kSamples / kThreadsPerBlock, kThreadsPerBlock};
    check(cudaLaunchKernelEx(&grid, settle_all, device_));
    check(cudaMemcpyAsync(host_, device_, kBytes, cudaMemcpyDeviceToHost));
    check(cudaEventRecord(done_));
  }

  const float* result() {
    check(cudaEventSynchronize(done_));
    return host_;
  }

 private:
  float* host_ = nullptr;
  float* device_ = nullptr;
  cudaEvent_t done_ = nullptr;
};

double run_on_cpu(int frames) {
  std::vector<float> frame(kSamples);
  double checksum = 0;
  for (int number = 0; number < frames; ++number) {
    acquire(frame.data(), number);
    {
      const Range range("process");
      for (float& sample : frame) sample = settle(sample);
    }
    checksum += output(frame.data());
  }
  return checksum;
}

double run_in_turns(int frames) {
  GpuFrame frame;
  double checksum = 0;
  for (int number = 0; number < frames; ++number) {
    acquire(frame.samples(), number);
    frame.start_processing();
    checksum += output(frame.result());
  }
  return checksum;
}

double run_overlapped(int frames) {
  std::array<GpuFrame, 2> pair;
  double checksum = 0;
  for (int number = 0; number <= frames; ++number) {
    if (number < frames) {
      acquire(pair[number % 2].samples(), number);
      pair[number % 2].start_processing();
    }
    if (number > 0) checksum += output(pair[(number - 1) % 2].result());
  }
  return checksum;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  const auto run = mode == "cpu"          ? run_on_cpu
                   : mode == "gpu"        ? run_in_turns
                   : mode == "overlapped" ? run_overlapped
                                          : nullptr;
  const int frames = argc > 2 ? std::atoi(argv[2]) : mode == "cpu" ? 1 : 500;
  if (run == nullptr || frames < 1) {
    std::fprintf(stderr, "usage: pipeline cpu|gpu|overlapped [FRAMES]\n");
    return 2;
  }
  const auto start = std::chrono::steady_clock::now();
  const double checksum = run(frames);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%d frames in %.2f s, checksum %.4g\n", frames, elapsed.count(), checksum);
  return 0;
}
