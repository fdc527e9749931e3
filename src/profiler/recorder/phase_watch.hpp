// Tells, between capture windows, when the program does something that no window has shown: other
// kernels, or the same ones at another pace.
#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "base/time.hpp"

namespace gpuwhy::recorder {

class PhaseWatch {
 public:
  // `kernel` is anything that is the same for each of its launches.
  void add_captured(std::uint64_t kernel);
  void add_uncaptured(std::uint64_t kernel, Nanos start, Nanos duration);

  // As a window closes. What comes straight after counts as known.
  void start_gap(Nanos time);
  // Whether a window should open now.
  bool sees_change(Nanos now);

 private:
  struct Slice {
    Nanos start = 0, last_start = 0, looked_at = 0;
    std::int64_t activities = 0;
    Nanos time = 0, unknown_time = 0;
  };

  std::unordered_set<std::uint64_t> kernels_;
  std::vector<double> paces_;  // activities a second
  Slice slice_;
  bool is_first_slice_ = false, was_unlike_ = false;
};

}  // namespace gpuwhy::recorder
