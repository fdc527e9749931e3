#include "profiler/analysis/attribute/coarse_blame.hpp"

#include <utility>

#include "profiler/analysis/attribute/locations.hpp"
#include "profiler/analysis/numbers.hpp"
#include "profiler/trace/slicer.hpp"

namespace gpuwhy {
namespace {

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

// NVML averages over 1/6 s to 1 s, by the card, so a loop's first readings hold earlier time.
TimeSet settled_part(const TimeSet& loop) {
  const Interval all = loop.hull();
  return loop.minus(
      Interval{all.start, all.start + std::clamp(all.duration() / 2, kSecond / 6, kSecond)});
}

// NVML also blurs short steps, such as a server's, with the pauses between them. If those launch
// nothing, all the work that it saw is the steps'.
bool has_idle_pauses_to_blur_with(const Trace& trace, const TimeSet& window) {
  std::vector<Nanos> lengths(window.parts().size());
  std::ranges::transform(window.parts(), lengths.begin(), &Interval::duration);
  if (lengths.size() < 3 || median(lengths) >= kSecond) return false;
  std::int64_t own = 0;
  std::int64_t all = 0;
  for (const GpuActivity& activity : starting_in(trace.activities, window.hull())) {
    if (!activity.is_kernel()) continue;
    ++all;
    own += window.holds(activity.start) ? 1 : 0;
  }
  return 20 * own > 19 * all;
}

// Without the waits, up to `most` of the host's own work would have run beside the GPU's.
void blame_on_waits(double most, Breakdown& idle) {
  const double own_work = idle[Cause::host] + idle[Cause::launch];
  idle[Cause::sync] = std::min(most, own_work);
  for (const Cause cause : {Cause::host, Cause::launch})
    idle[cause] *= 1 - share(idle[Cause::sync], own_work);
}

// The part of `idle` in which the program had no kernel queued.
Breakdown certain_idle(const HostView& host, double idle, double busy) {
  // The light level does not see streams. If NVML is far busier than this allows, the host waited
  // for one while another worked.
  constexpr double kBelievable = 2;
  const Breakdown& empty = host.with_empty_queue();
  Breakdown certain;
  if (empty.total() > kBelievable * idle) return certain;
  certain.add(empty, std::min(1.0, share(idle, empty.total())));
  blame_on_waits(std::min(host.hidden_by_waits(), busy), certain);
  return certain;
}

Breakdown share_out(const HostView& host, const Breakdown& certain, double idle, double busy) {
  Breakdown blame;
  blame[Cause::gpu] = busy;
  idle = std::max(0.0, idle - certain.total());
  for (const Cause cause : {Cause::input, Cause::collective, Cause::host, Cause::launch}) {
    const double used = certain.total() > 0 ? host.with_empty_queue()[cause] : 0;
    idle -= blame[cause] = std::clamp(host.seen()[cause] - used, 0.0, idle);
  }
  if (certain.total() > 0)
    blame_on_waits(std::min(host.hidden_later(), busy - certain[Cause::sync]), blame);
  blame.add(certain);
  // The host was in a call that may have waited for kernels, or was not sampled.
  blame[Cause::unknown] = idle;
  return blame;
}

}  // namespace

void assign_coarse_blame(const Trace& trace, const HostView& host, Report& report) {
  // NVML counts every process's kernels, so a shared GPU that is this busy says nothing of ours.
  constexpr double kBusyEnoughToHide = 0.7;
  const auto time = static_cast<double>(report.window.total());
  const TimeSet measured = has_idle_pauses_to_blur_with(trace, report.window)
                               ? TimeSet(report.window.hull())
                               : TimeSet(report.window);
  double devices = 0;
  Breakdown sum, certain_sum;
  for (DeviceReport& device : report.devices) {
    auto busy = busy_share(trace.devices[device.device],
                           report.window.steps ? settled_part(measured) : measured);
    if (busy) busy = std::min(1.0, *busy * share(static_cast<double>(measured.total()), time));
    if (!busy || (device.sensors.shared && *busy >= kBusyEnoughToHide)) continue;
    const double working = *busy * time;
    Breakdown certain = certain_idle(host, time - working, working);
    device.breakdown = share_out(host, certain, time - working, working);
    // A host that waits in every step never runs far ahead, so all its work can hold the GPU up.
    if (const auto& steps = report.window.steps;
        certain.total() > 0 && steps && host.turns() + 1 >= steps->count()) {
      certain = *device.breakdown;
      certain[Cause::gpu] = certain[Cause::unknown] = 0;
    }
    sum.add(*device.breakdown);
    certain_sum.add(certain);
    ++devices;
  }
  report.breakdown = report.certain_idle = {};
  report.breakdown.add(sum, share(1, devices));
  report.certain_idle.add(certain_sum, share(1, devices));
  if (devices == 0) report.breakdown[Cause::unknown] = time;
}

std::vector<Location> locate_coarsely(const Classification& classes, const HostView& host,
                                      const Report& report) {
  // Without NVML, the lines are only where the host spent its time.
  const bool is_blind = report.breakdown[Cause::unknown] >= report.breakdown.total();
  Breakdown blame = is_blind ? host.seen() : report.breakdown;
  if (is_blind) blame[Cause::sync] = blame[Cause::copy] = blame[Cause::alloc] = 0;
  // As in a full report, a wait gets the time that it exposed only where that is the verdict.
  if (report.cause != Cause::sync) blame[Cause::host] += std::exchange(blame[Cause::sync], 0);
  std::vector<WeightedSample> blamed;
  Breakdown sampled;
  for (const auto& [sample, seen, time] : host.parts()) {
    const bool drains = report.cause == Cause::sync && host.is_in_wait_that_empties_queue(*sample);
    if (seen == Cause::sync && !drains) continue;
    blamed.push_back({sample, drains ? Cause::sync : seen, time});
    sampled[blamed.back().cause] += time;
  }
  for (WeightedSample& one : blamed) one.time *= share(blame[one.cause], sampled[one.cause]);
  std::erase_if(blamed, [](const WeightedSample& one) { return one.time <= 0; });
  return locate_samples(classes, blamed);
}

}  // namespace gpuwhy
