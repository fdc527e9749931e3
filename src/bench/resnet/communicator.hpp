// Averaging over GPUs with NCCL, which is opened at run time.
#pragma once

#include <array>

#include "bench/harness/device.hpp"

struct ncclComm;

namespace gpuwhy::resnet {

using GroupId = std::array<char, 128>;

// Takes GPUWHY_NCCL, or a copy from the system, a toolkit or the active Python. Throws a UserError
// with the install line.
void open_nccl(int oldest_capability);
GroupId new_group();

class Communicator {
 public:
  struct Values {
    void* data;
    std::size_t count;
    compute::Element type;
  };

  // Returns once every rank has joined.
  Communicator(const compute::Device& device, const GroupId& group, int rank, int ranks);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  // It follows the device's work so far, and runs beside what comes later.
  void enqueue_average(const Values& values) const;
  // Makes the device's later work wait for the averages.
  void enqueue_wait() const;

 private:
  void order(CUstream earlier, CUstream later) const;

  // Its own stream and the event end with the context.
  CUstream main_stream_, own_stream_ = nullptr;
  CUevent event_ = nullptr;
  ncclComm* handle_ = nullptr;
};

}  // namespace gpuwhy::resnet
