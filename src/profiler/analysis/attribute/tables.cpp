#include "profiler/analysis/attribute/tables.hpp"

#include <map>

#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

// The GPU time of the work that one host timeline launched, up to each call.
class LaunchedWork {
 public:
  void add(Nanos launched, Nanos time) { totals_.emplace_back(launched, time); }

  void seal() {
    if (!std::ranges::is_sorted(totals_)) std::ranges::sort(totals_);
    for (std::size_t i = 1; i < totals_.size(); ++i) totals_[i].second += totals_[i - 1].second;
  }

  Nanos within(const Interval& when) const { return before(when.end) - before(when.start); }

 private:
  Nanos before(Nanos time) const {
    const auto next = std::ranges::lower_bound(totals_, time, {}, &std::pair<Nanos, Nanos>::first);
    return next == totals_.begin() ? 0 : std::prev(next)->second;
  }

  std::vector<std::pair<Nanos, Nanos>> totals_;
};

// "ProfilerStep#7" and "ProfilerStep#8" are one range.
std::string_view without_counter(std::string_view name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < name.size() && name[last] == '#'
             ? name.substr(0, last)
             : name;
}

}  // namespace

std::vector<DeviceReport> list_devices(const Trace& trace) {
  std::vector<DeviceReport> devices;
  for (const Device& device : trace.devices) {
    devices.push_back({size_of(devices), device.number, device.name, device.memory_bytes});
  }
  std::vector<Nanos> busy_until(devices.size());
  for (const GpuActivity& activity : trace.activities) {
    Nanos& until = busy_until[activity.device];
    ++devices[activity.device].activities;
    devices[activity.device].busy += static_cast<double>(activity.overlap({until, activity.end}));
    until = std::max(until, activity.end);
  }
  std::vector<bool> allocated(devices.size());
  for (const GpuTotals& totals : trace.totals) {
    devices[totals.device].activities += totals.activities;
    devices[totals.device].busy += static_cast<double>(totals.busy);
    if (totals.peak_bytes > 0) allocated[totals.device] = true;
  }
  for (const MemoryChange& change : trace.memory) allocated[change.device] = true;
  for (const TensorHistory& history : trace.tensors) allocated[history.device] = true;
  // With no launch seen, only NVML can say which is in use.
  const bool keeps_all = trace.detail != Detail::traced && trace.activities.empty();
  std::erase_if(devices, [&](const auto& one) {
    return one.activities == 0 && !allocated[one.device] && !keeps_all;
  });
  std::ranges::stable_sort(devices, {}, &DeviceReport::number);
  return devices;
}

std::vector<CopyRow> list_copies(const Trace& trace, const TimeSet& window) {
  std::map<std::pair<ActivityKind, HostMemory>, CopyRow> rows;
  for (const GpuActivity& copy : trace.activities) {
    if (copy.is_kernel() || copy.kind == ActivityKind::set || !window.holds(copy.start)) continue;
    CopyRow& row =
        rows.try_emplace({copy.kind, copy.host_memory}, CopyRow{copy.kind, copy.host_memory})
            .first->second;
    ++row.count;
    row.bytes += static_cast<double>(copy.size);
    row.time += static_cast<double>(copy.duration());
  }
  return ranked(rows, &CopyRow::time);
}

std::vector<RangeRow> list_ranges(const Trace& trace, const HostTimelines& timelines,
                                  const TimeSet& window) {
  if (std::ranges::none_of(trace.ranges,
                           [&](const Range& range) { return window.overlap(range) > 0; }))
    return {};
  const std::vector<Index>& timeline_of = timelines.of_thread;
  std::vector<LaunchedWork> by_timeline(timelines.all.size());
  for (const GpuActivity& activity : trace.activities) {
    if (activity.call == kNone) continue;
    const Call& call = trace.calls[activity.call];
    by_timeline[timeline_of[call.thread]].add(call.start, activity.duration());
  }
  for (LaunchedWork& work : by_timeline) work.seal();
  std::map<std::string_view, RangeRow> rows;
  for (const Range& range : trace.ranges) {
    if (window.overlap(range) == 0) continue;
    const std::string_view name = without_counter(trace.names[range.name]);
    RangeRow& row = rows[name];
    if (row.count++ == 0) row.name = name;
    row.cpu_time += static_cast<double>(window.overlap(range));
    // By host timeline, so that a range around backward() gets the work of PyTorch's backward
    // thread.
    if (const Index timeline = timeline_of[range.thread]; timeline != kNone) {
      window.each_within(range, [&](const Interval& part) {
        row.gpu_time += static_cast<double>(by_timeline[timeline].within(part));
      });
    }
  }
  return ranked(rows, [](const RangeRow& row) { return std::max(row.cpu_time, row.gpu_time); });
}

}  // namespace gpuwhy
