#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace gpuwhy {

// Lines on stderr that a terminal redraws in place, and wipes at the end.
class LiveLines {
 public:
  // Anything but a terminal gets them once in each `log_interval`, or never.
  explicit LiveLines(std::optional<Nanos> log_interval = std::nullopt)
      : log_interval_(log_interval) {}
  LiveLines(const LiveLines&) = delete;
  LiveLines& operator=(const LiveLines&) = delete;
  ~LiveLines() { redraw({}); }

  void show(const std::vector<std::string>& lines);

 private:
  void redraw(const std::vector<std::string>& lines);

  std::optional<Nanos> log_interval_;
  Nanos logged_at_ = monotonic_now();
  std::size_t on_screen_ = 0;
};

}  // namespace gpuwhy
