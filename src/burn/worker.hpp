// Loads one GPU from a thread of its own, which is left behind if the card hangs.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "burn/history.hpp"
#include "compute/device.hpp"

namespace gpuwhy::burn {

class Worker {
 public:
  // Products until `products_until`, then memory patterns until `until`.
  Worker(const compute::DeviceFacts& gpu, Nanos products_until, Nanos until);

  Work work() const;
  Nanos last_progress() const { return shared_->last_progress; }
  void stop() { shared_->stopping = true; }

  struct Shared {
    std::mutex mutex;
    Work work;
    std::atomic<Nanos> last_progress = monotonic_now();
    std::atomic<bool> stopping = false;
  };

 private:
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace gpuwhy::burn
