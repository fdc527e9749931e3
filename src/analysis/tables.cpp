#include "analysis/tables.hpp"

#include <map>

#include "analysis/call_sites.hpp"
#include "analysis/lanes.hpp"
#include "analysis/numbers.hpp"

namespace gpuwhy {
namespace {

// The runtime and the driver share these numbers.
std::string error_text(int code) {
  static const std::map<int, const char*> kTexts{
      {1, "invalid argument"},
      {2, "out of memory"},
      {3, "CUDA is not initialised"},
      {9, "invalid launch configuration"},
      {34, "a stub stands in for the driver"},
      {35, "the driver is too old for this CUDA runtime"},
      {46, "the GPU is busy or unavailable"},
      {98, "invalid device function"},
      {100, "no GPU is visible"},
      {101, "invalid device number"},
      {201, "invalid context"},
      {209, "the program has no code for this GPU"},
      {214, "uncorrectable ECC error"},
      {217, "these GPUs cannot reach each other"},
      {222, "the driver is too old for this PTX"},
      {400, "invalid handle"},
      {500, "symbol not found"},
      {700, "illegal memory access in a kernel"},
      {701, "too many resources for a launch"},
      {702, "a kernel timed out"},
      {704, "peer access is already enabled"},
      {710, "an assertion failed in a kernel"},
      {712, "the memory is already pinned"},
      {715, "illegal instruction in a kernel"},
      {716, "misaligned address in a kernel"},
      {719, "a kernel failed"},
      {801, "not supported"},
      {802, "the system is not ready"},
      {803, "the driver's library and kernel module differ"},
      {804, "this GPU has no forward compatibility"},
      {900, "not allowed during graph capture"},
      {901, "graph capture was invalidated"},
      {999, "unknown error"},
  };
  const auto found = kTexts.find(code);
  return found != kTexts.end() ? found->second : "see NVIDIA's list of cudaError values";
}

// The GPU time of the work that one lane launched, up to each call.
class LaunchedWork {
 public:
  void add(Nanos launched, Nanos time) { totals_.emplace_back(launched, time); }

  void seal() {
    std::ranges::sort(totals_);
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
  for (const Operation& operation : trace.operations) {
    Nanos& until = busy_until[operation.device];
    ++devices[operation.device].operations;
    devices[operation.device].busy +=
        static_cast<double>(operation.overlap({until, operation.end}));
    until = std::max(until, operation.end);
  }
  std::vector<bool> allocated(devices.size());
  for (const MemoryChange& change : trace.memory) allocated[change.device] = true;
  std::erase_if(devices,
                [&](const auto& one) { return one.operations == 0 && !allocated[one.device]; });
  std::ranges::stable_sort(devices, {}, &DeviceReport::number);
  return devices;
}

std::vector<CopyRow> list_copies(const Trace& trace, const Interval& window) {
  std::map<std::pair<OperationKind, HostMemory>, CopyRow> rows;
  for (const Operation& copy : trace.operations) {
    if (copy.is_kernel() || copy.kind == OperationKind::set || !window.holds(copy.start)) continue;
    CopyRow& row =
        rows.try_emplace({copy.kind, copy.host_memory}, CopyRow{copy.kind, copy.host_memory})
            .first->second;
    ++row.count;
    row.bytes += static_cast<double>(copy.size);
    row.time += static_cast<double>(copy.duration());
  }
  return ranked(rows, &CopyRow::time);
}

std::vector<RangeRow> list_ranges(const Trace& trace, const Interval& window) {
  std::vector<Lane> lanes;
  const std::vector<Index> lane_of = assign_lanes(trace, lanes);
  std::vector<LaunchedWork> by_lane(lanes.size());
  for (const Operation& operation : trace.operations) {
    if (operation.call == kNone) continue;
    const Call& call = trace.calls[operation.call];
    by_lane[lane_of[call.thread]].add(call.start, operation.duration());
  }
  for (LaunchedWork& work : by_lane) work.seal();
  std::map<std::string_view, RangeRow> rows;
  for (const Range& range : trace.ranges) {
    if (range.overlap(window) == 0) continue;
    const std::string_view name = without_counter(trace.names[range.name]);
    RangeRow& row = rows[name];
    if (row.count++ == 0) row.name = name;
    row.cpu_time += static_cast<double>(range.overlap(window));
    // By lane, so that a range around backward() gets the work of PyTorch's backward thread.
    if (const Index lane = lane_of[range.thread]; lane != kNone) {
      row.gpu_time += static_cast<double>(by_lane[lane].within(
          {std::max(range.start, window.start), std::min(range.end, window.end)}));
    }
  }
  return ranked(rows, [](const RangeRow& row) { return std::max(row.cpu_time, row.gpu_time); });
}

std::vector<FailedCall> list_failed_calls(const Trace& trace, const Stacks& stacks,
                                          const std::vector<Index>& call_stacks) {
  // Destructors that run after CUDA has shut down get this, to no harm.
  constexpr int kShuttingDown = 4;
  std::map<std::pair<Index, int>, FailedCall> rows;
  for (std::size_t i = 0; i < trace.calls.size(); ++i) {
    const Call& call = trace.calls[i];
    if (call.result == 0 || call.result == kNotReady || call.result == kShuttingDown) continue;
    FailedCall& row = rows[{call.name, call.result}];
    if (row.count++ == 0) row = {trace.names[call.name], call.result, error_text(call.result), 1};
    const Index frame = shown_frame(trace, stacks, call_stacks[i]);
    if (frame != kNone) row.place = place_of(stacks, frame);
  }
  return ranked(rows, &FailedCall::count);
}

}  // namespace gpuwhy
