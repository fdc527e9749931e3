#include "profiler/analysis/attribute/coarse_blame.hpp"

#include "profiler/analysis/attribute/locations.hpp"
#include "profiler/analysis/graph/gaps.hpp"
#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

// No framework takes longer over a launch. The rest of a model's time is work on the CPU.
constexpr double kSlowestLaunch = 50 * kMicrosecond;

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

// NVML averages over up to a second, so it blurs short steps, such as a server's, with the pauses
// between them. If those launch nothing, all the work that it saw is the steps'.
bool has_idle_pauses_to_blur_with(const Trace& trace, const TimeSet& window) {
  std::vector<Nanos> lengths(window.parts().size());
  std::ranges::transform(window.parts(), lengths.begin(), &Interval::duration);
  if (lengths.size() < 3 || median(lengths) >= kSecond) return false;
  std::int64_t own = 0;
  std::int64_t all = 0;
  for (const GpuActivity& activity : trace.activities) {
    if (!activity.is_kernel() || !window.hull().holds(activity.start)) continue;
    ++all;
    own += window.holds(activity.start) ? 1 : 0;
  }
  return 20 * own > 19 * all;
}

// What the thread that drives the GPU did. Its waits for the GPU count as `gpu`.
class HostView {
 public:
  HostView(const Classification& classes, const TimeSet& window) : stacks_(classes.stacks) {
    const Trace& trace = classes.trace;
    std::vector<Interval> waits, launches;
    std::vector<Nanos> gaps;
    Nanos last_end = 0;
    for (const Call& call : trace.calls) {
      if (!window.meets(call)) continue;
      // A copy that returns at once is queued as a kernel is.
      const bool is_launch =
          issues_work(call.kind) &&
          (call.kind != CallKind::copy || static_cast<double>(call.duration()) < kSlowestLaunch);
      (is_launch ? launches : waits).push_back(call);
      if (is_launch) gaps.push_back(call.start - last_end);
      last_end = call.end;
    }
    launches_ = size_of(launches);
    waiting_ = TimeSet(std::move(waits));
    const Nanos longest_dispatch = dispatch_cost(gaps).limit;
    for (std::size_t i = 0; i < launches.size(); ++i) {
      if (gaps[i] > 0 && gaps[i] <= longest_dispatch) launches[i].start -= gaps[i];
    }
    launching_ = TimeSet(std::move(launches));
    for (const Interval& part : window.parts()) {
      stacks_.during(stacks_.busiest_thread(), part, [&](const Sample& sample, Nanos weight) {
        seen_[cause_of(sample)] += static_cast<double>(weight);
        samples_.push_back(&sample);
      });
    }
  }

  const std::vector<const Sample*>& samples() const { return samples_; }
  const Breakdown& seen() const { return seen_; }

  Cause cause_of(const Sample& sample) const {
    if (waiting_.holds(sample.start)) return Cause::gpu;
    if (launching_.holds(sample.start)) return Cause::launch;
    const Cause cause = stacks_.cause_of(sample);
    const StackFacts& stack = stacks_.facts(sample.frame);
    const bool dispatches = stack.in_model || stack.in_backward || stack.in_optimiser;
    return cause == Cause::host && dispatches && launches_ > 0 ? Cause::launch : cause;
  }

  // Of the time in a model, what its launches cannot explain.
  double beyond_dispatch(double time) const {
    const double most =
        std::max(launches_ * kSlowestLaunch, static_cast<double>(launching_.total()));
    return std::max(0.0, seen_[Cause::launch] * share(time, seen_.total()) - most);
  }

  Breakdown share_out(double time, double busy) const {
    Breakdown host;
    host.add(seen_, share(time, seen_.total()));
    const double beyond = beyond_dispatch(time);
    host[Cause::host] += beyond;
    host[Cause::launch] -= beyond;
    Breakdown blame;
    double idle = time - (blame[Cause::gpu] = busy * time);
    for (const Cause cause : {Cause::input, Cause::collective, Cause::host, Cause::launch})
      idle -= blame[cause] = std::min(idle, host[cause]);
    // The host was in a copy, an allocation or a wait for another GPU, or was not sampled.
    blame[Cause::unknown] = idle;
    return blame;
  }

 private:
  const Stacks& stacks_;
  TimeSet waiting_, launching_;
  double launches_ = 0;
  Breakdown seen_;
  std::vector<const Sample*> samples_;
};

}  // namespace

void assign_coarse_blame(const Classification& classes, Report& report) {
  // NVML counts every process's kernels, so a shared GPU that is this busy says nothing of ours.
  constexpr double kBusyEnoughToHide = 0.7;
  const auto time = static_cast<double>(report.window.total());
  const HostView host(classes, report.window);
  const TimeSet measured = has_idle_pauses_to_blur_with(classes.trace, report.window)
                               ? TimeSet(report.window.hull())
                               : TimeSet(report.window);
  double devices = 0;
  Breakdown sum;
  for (DeviceReport& device : report.devices) {
    auto busy = busy_share(classes.trace.devices[device.device], measured);
    if (busy) busy = std::min(1.0, *busy * share(static_cast<double>(measured.total()), time));
    if (!busy || (device.sensors.shared && *busy >= kBusyEnoughToHide)) continue;
    device.breakdown = host.share_out(time, *busy);
    sum.add(*device.breakdown);
    ++devices;
  }
  report.breakdown = {};
  report.breakdown.add(sum, share(1, devices));
  if (devices == 0) report.breakdown[Cause::unknown] = time;

  const Breakdown& seen = host.seen();
  // This part of each sample in a model counts as host work.
  const double moved =
      share(host.beyond_dispatch(time), seen[Cause::launch] * share(time, seen.total()));
  Breakdown sampled = seen;
  sampled[Cause::host] += moved * seen[Cause::launch];
  sampled[Cause::launch] *= 1 - moved;
  std::vector<WeightedSample> blamed;
  const auto blame = [&](const Sample* sample, Cause cause, double part) {
    // Without NVML, the lines are only where the host spent its time.
    const double weight = part * (devices > 0 ? share(report.breakdown[cause], sampled[cause])
                                              : share(time, seen.total()));
    if (cause != Cause::gpu && weight > 0)
      blamed.push_back({sample, cause, weight * static_cast<double>(sample->duration())});
  };
  for (const Sample* sample : host.samples()) {
    const Cause cause = host.cause_of(*sample);
    blame(sample, cause, cause == Cause::launch ? 1 - moved : 1);
    if (cause == Cause::launch) blame(sample, Cause::host, moved);
  }
  report.locations = locate_samples(classes, blamed);
}

}  // namespace gpuwhy
