#include "profiler/recorder/phase_watch.hpp"

#include <algorithm>
#include <utility>

namespace gpuwhy::recorder {
namespace {

constexpr Nanos kSlice = kSecond;
constexpr std::size_t kMostKernels = 100'000;
// Beyond how much a shared host's speed wanders.
constexpr double kOtherPace = 1.2;

}  // namespace

void PhaseWatch::add_captured(std::uint64_t kernel) {
  if (kernels_.size() < kMostKernels) kernels_.insert(kernel);
}

void PhaseWatch::add_uncaptured(std::uint64_t kernel, Nanos start, Nanos duration) {
  ++slice_.activities;
  slice_.last_start = std::max(slice_.last_start, start);
  slice_.time += duration;
  if (!kernels_.contains(kernel)) slice_.unknown_time += duration;
}

void PhaseWatch::start_gap(Nanos time) {
  slice_ = {time, time, time};
  is_first_slice_ = true;
  was_unlike_ = false;
}

bool PhaseWatch::sees_change(Nanos now) {
  constexpr Nanos kNotablePart = 5;
  if (slice_.unknown_time * kNotablePart > slice_.time) return true;
  if (now - slice_.looked_at < kSlice) return false;
  // CUPTI reports late, so a slice ends with its last activity.
  const Nanos end = slice_.activities > 0 ? slice_.last_start : now;
  const double pace = static_cast<double>(slice_.activities) * kSecond /
                      static_cast<double>(std::max<Nanos>(1, end - slice_.start));
  slice_ = {end, end, now};
  const bool is_known = std::ranges::any_of(paces_, [&](double known) {
    return pace <= known * kOtherPace && known <= pace * kOtherPace;
  });
  if (std::exchange(is_first_slice_, false)) {
    if (!is_known) paces_.push_back(pace);
    return false;
  }
  // A single slice may only hold a stall.
  const bool has_changed = was_unlike_ && !is_known;
  was_unlike_ = !is_known;
  if (has_changed) paces_.push_back(pace);
  return has_changed;
}

}  // namespace gpuwhy::recorder
