// One GPU through the driver: its context, memory and our kernels. All work is on the default
// stream.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"
#include "compute/elements.hpp"
#include "nvidia/cuda_calls.hpp"

// Throws CudaError.
#define CUDA_CHECKED(name, ...) \
  ::gpuwhy::compute::check(     \
      #name, ::gpuwhy::call_driver<decltype(&::name)>(#name __VA_OPT__(, ) __VA_ARGS__))

namespace gpuwhy::compute {

using Count = unsigned long long;

class CudaError : public UserError {
 public:
  using UserError::UserError;
};

void check(std::string_view call, CUresult result);

struct DeviceFacts {
  CUdevice number = 0;
  std::string name, uuid;
  int capability = 0;  // 90 for 9.0
  int multiprocessors = 0;
  std::int64_t memory_bytes = 0, l2_bytes = 0;
  double memory_gb_per_s = 0;  // from its clock and its bus; 0 if unknown
};

// Those that CUDA shows. Throws CudaError if it does not start.
std::vector<DeviceFacts> list_devices();

// Belongs to the context that is current when it is made.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  CUdeviceptr address() const { return address_; }
  std::size_t size() const { return size_; }

 private:
  CUdeviceptr address_ = 0;
  std::size_t size_;
};

// Current on the thread that makes it.
class Device {
 public:
  explicit Device(DeviceFacts of);

  const DeviceFacts facts;

  CUcontext context() const { return primary_.context; }
  std::size_t free_bytes() const;
  void wait() const;
  CUfunction kernel(const char* name) const;

  template <class... Arguments>
  void launch(CUfunction function, unsigned blocks, unsigned threads,
              Arguments... arguments) const {
    std::vector<void*> pointers{&arguments...};
    CUDA_CHECKED(cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0, nullptr, pointers.data(),
                 nullptr);
  }

  // The GPU's time for `repeats` of the work. One more goes first and is not counted, which keeps
  // the GPU from waiting for the host.
  double seconds_for(const std::function<void()>& enqueue, int repeats) const;

  void fill_normal(const Buffer& data, Element type, Count seed) const;
  void write_pattern(const Buffer& data, unsigned pattern) const;

  // These three add the words that they find to a tally.
  void check_pattern(const Buffer& data, unsigned pattern) const;
  void check_finite(const Buffer& data, Element type) const;
  // Leaves `result` spoilt.
  void check_equal(const Buffer& result, const Buffer& expected) const;
  // Waits for the GPU, and starts a new tally.
  std::int64_t take_tally() const;

 private:
  struct Primary {
    explicit Primary(CUdevice of);
    Primary(const Primary&) = delete;
    Primary& operator=(const Primary&) = delete;
    ~Primary();
    CUdevice device;
    CUcontext context = nullptr;
  };

  template <class... Arguments>
  void sweep(const char* name, Arguments... arguments) const;

  // The module and the events end with the context.
  Primary primary_;
  Buffer tally_;
  CUmodule module_ = nullptr;
  CUevent start_ = nullptr, end_ = nullptr;
};

}  // namespace gpuwhy::compute
