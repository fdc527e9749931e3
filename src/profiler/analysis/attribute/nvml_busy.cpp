#include "profiler/analysis/attribute/nvml_busy.hpp"

#include "profiler/analysis/numbers.hpp"
#include "profiler/trace/slicer.hpp"

namespace gpuwhy {
namespace {

// NVML averages over a time that depends on the card.
constexpr Nanos kShortestAverage = kSecond / 6;
constexpr Nanos kLongestAverage = kSecond;

// A reading stands for the time since the one before, of which most must be in the window.
std::optional<double> busy_share(const Device& device, const TimeSet& window) {
  double busy = 0;
  double time = 0;
  for (std::size_t i = 1; i < device.readings.size(); ++i) {
    const Interval period{device.readings[i - 1].time, device.readings[i].time};
    const Nanos within = window.overlap(period);
    const std::optional<double> reading = device.readings[i].busy;
    if (!reading || 2 * within < period.duration()) continue;
    busy += std::min(1.0, *reading) * static_cast<double>(within);
    time += static_cast<double>(within);
  }
  return time > 0 ? std::optional(busy / time) : std::nullopt;
}

// A loop's first readings hold earlier time.
TimeSet settled_part(const TimeSet& loop) {
  const Interval all = loop.hull();
  return loop.minus(Interval{
      all.start, all.start + std::clamp(all.duration() / 2, kShortestAverage, kLongestAverage)});
}

// NVML also blurs short steps, such as a server's, with the pauses between them. If those launch
// nothing, all the work that it saw is the steps'.
bool has_idle_pauses_to_blur_with(const Trace& trace, const TimeSet& window) {
  std::vector<Nanos> lengths(window.parts().size());
  std::ranges::transform(window.parts(), lengths.begin(), &Interval::duration);
  if (lengths.size() < 3 || median(lengths) >= kLongestAverage) return false;
  std::int64_t own = 0;
  std::int64_t all = 0;
  for (const GpuActivity& activity : starting_in(trace.activities, window.hull())) {
    if (!activity.is_kernel()) continue;
    ++all;
    own += window.holds(activity.start) ? 1 : 0;
  }
  return 20 * own > 19 * all;
}

// Averaging spreads work out but loses none, so a loop too short for any reading of its own did at
// most the work of all the readings round it. That tells something only where it is little.
std::optional<double> share_if_mostly_idle(const Device& device, const TimeSet& loop) {
  constexpr double kMostlyIdle = 0.5;
  constexpr double kResolution = 0.01;
  const Interval all = loop.hull();
  double busy = 0;
  for (std::size_t i = 1; i < device.readings.size(); ++i) {
    const Interval period{device.readings[i - 1].time, device.readings[i].time};
    const std::optional<double> reading = device.readings[i].busy;
    if (period.end <= all.start) continue;
    // Slower readings could miss the one average that holds the loop.
    if (!reading || period.duration() > kShortestAverage) break;
    const bool has_died_away = *reading == 0 && busy > 0;
    busy += *reading * static_cast<double>(period.duration());
    if (period.start < all.end + (has_died_away ? 0 : kLongestAverage)) continue;
    const double most = busy + kResolution * static_cast<double>(period.end - all.start);
    const auto time = static_cast<double>(loop.total());
    if (most < kMostlyIdle * time) return busy / time;
    break;
  }
  return std::nullopt;
}

// `measured` is the window, with any pauses that NVML blurs it with.
std::optional<double> share_of_window(const Device& device, const Window& window,
                                      const TimeSet& measured) {
  const auto busy = busy_share(device, window.steps ? settled_part(measured) : measured);
  if (!busy) return window.steps ? share_if_mostly_idle(device, window) : std::nullopt;
  return std::min(1.0, *busy * share(static_cast<double>(measured.total()),
                                     static_cast<double>(window.total())));
}

}  // namespace

std::vector<std::optional<double>> busy_by_nvml(const Trace& trace, const Window& window) {
  const TimeSet measured =
      has_idle_pauses_to_blur_with(trace, window) ? TimeSet(window.hull()) : TimeSet(window);
  std::vector<std::optional<double>> shares(trace.devices.size());
  std::ranges::transform(trace.devices, shares.begin(), [&](const Device& device) {
    return share_of_window(device, window, measured);
  });
  return shares;
}

}  // namespace gpuwhy
