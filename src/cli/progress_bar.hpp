#pragma once

#include <cstdint>
#include <mutex>

#include "base/time.hpp"

namespace gpuwhy {

// One line on stderr, if that is a terminal and the reading takes a while. It is wiped at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::uintmax_t total_bytes);
  ~ProgressBar();

  // From any thread.
  void advance(std::size_t bytes);

 private:
  std::mutex mutex_;
  std::uintmax_t total_;
  std::uintmax_t done_ = 0;
  Nanos next_drawing_;
  bool on_terminal_;
  bool drawn_ = false;
};

}  // namespace gpuwhy
