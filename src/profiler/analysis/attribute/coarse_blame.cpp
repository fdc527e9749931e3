#include "profiler/analysis/attribute/coarse_blame.hpp"

#include <utility>

#include "profiler/analysis/attribute/locations.hpp"
#include "profiler/analysis/attribute/nvml_busy.hpp"
#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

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
  const auto busy_shares = busy_by_nvml(trace, report.window);
  double devices = 0;
  Breakdown sum, certain_sum;
  for (DeviceReport& device : report.devices) {
    const auto busy = busy_shares[device.device];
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
