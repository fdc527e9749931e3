#include "profiler/analysis/attribute/kernel_limits.hpp"

#include <fmt/format.h>

#include <map>

#include "base/strings.hpp"
#include "base/text.hpp"
#include "profiler/analysis/attribute/sensors.hpp"
#include "profiler/analysis/numbers.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

// Starting and draining a kernel takes about this long whatever it does.
constexpr Nanos kShortestFullKernel = 4 * kMicrosecond;
constexpr double kNotableKernelShare = 0.05;

bool has_few_blocks(const Trace& trace, const GpuActivity& activity) {
  const std::int64_t cores = trace.devices[activity.device].multiprocessors.value_or(0);
  return activity.is_kernel() && activity.size > 0 && activity.size * 2 <= cores;
}

double busy_share_of(const DeviceReport& device) {
  return share((*device.breakdown)[Cause::gpu], device.breakdown->total());
}

// What GPM says of the time in which kernels ran. Its shares are of all time, idle included.
Limit measured_limit(const DeviceReport& device) {
  const Sensors& gpm = device.sensors;
  if (!device.breakdown || !gpm.sm_active || !gpm.dram_active || !gpm.tensor_active || gpm.shared) {
    return Limit::unknown;
  }
  const double busy = busy_share_of(device);
  if (busy < 0.2) return Limit::unknown;
  const double arithmetic = std::max(*gpm.tensor_active, gpm.fp32_active.value_or(0)) / busy;
  const double memory = *gpm.dram_active / busy;
  if (*gpm.sm_active / busy < 0.3) return Limit::too_small;
  if (memory >= 0.5 && memory > 1.5 * arithmetic) return Limit::bandwidth;
  return arithmetic >= 0.5 && arithmetic > memory ? Limit::compute : Limit::unknown;
}

// Of a mix that is memory-bound as a whole. A fifth of its time at a matmul's usual rate gives
// this.
bool may_hide_compute_bound_work(const DeviceReport& device) {
  return device.sensors.tensor_active.value_or(0) > 0.15 * busy_share_of(device);
}

std::string_view remedy_for(Limit limit) {
  switch (limit) {
    case Limit::compute:
      return "is compute-bound. Lower precision or a card with more TFLOP/s helps.";
    case Limit::bandwidth:
      return "is memory-bound. Fusing kernels, smaller types or faster memory helps; more SMs do "
             "not.";
    case Limit::too_small:
      return "is in kernels too small to fill the card. Larger batches or fusing them helps; a "
             "bigger card does not.";
    case Limit::unknown:
    case Limit::communication:
      break;
  }
  return {};
}

}  // namespace

KernelLimits::KernelLimits(const DependencyGraph& graph, const Scopes& scopes,
                           const TimeSet& window, const std::vector<DeviceReport>& devices)
    : graph_(graph), scopes_(scopes), window_(window) {
  for (const GpuActivity& activity : graph.trace.activities) {
    if (!activity.is_kernel()) continue;
    const auto time = static_cast<double>(window.overlap(activity));
    time_by_kind_[static_cast<int>(graph.kernel_kinds.of(activity))] += time;
    kernel_time_ += time;
  }
  const auto busiest = std::ranges::max_element(devices, {}, &DeviceReport::busy);
  const Limit measured = busiest != devices.end() ? measured_limit(*busiest) : Limit::unknown;
  if (share_of(KernelKind::unknown) > 0.5) of_unknown_ = measured;
  // Matmuls with a thin side, as in decoding text, only stream their weights.
  const double gemms = share_of(KernelKind::tensor_gemm) + share_of(KernelKind::fp32_gemm) +
                       share_of(KernelKind::other_gemm);
  if (gemms > 0.6 && measured == Limit::bandwidth)
    of_gemms_ = may_hide_compute_bound_work(*busiest) ? Limit::unknown : measured;
}

double KernelLimits::share_of(KernelKind kind) const {
  return share(time_by_kind_[static_cast<int>(kind)], kernel_time_);
}

// `unknown` without shapes.
Limit KernelLimits::by_roofline(const GpuActivity& activity, bool is_small) const {
  // Cards differ far less in FLOPs for each byte than in speed.
  static const Card& kUsualCard = card_named("A100-SXM4-80GB");
  if (scopes_.label_of(activity).bytes <= 0) return Limit::unknown;
  const Card* card = scopes_.card_for(activity);
  const Scopes::Bounds bounds = scopes_.bounds_of(activity, card != nullptr ? *card : kUsualCard,
                                                  scopes_.precision_of(activity));
  const bool is_near_bound =
      card != nullptr && 2 * bounds.time() > static_cast<double>(activity.duration());
  if (is_small && !is_near_bound) return Limit::too_small;
  return bounds.compute > bounds.memory ? Limit::compute : Limit::bandwidth;
}

Limit KernelLimits::of(const GpuActivity& activity) const {
  const KernelKind kind = graph_.kernel_kinds.of(activity);
  if (kind == KernelKind::collective) return Limit::communication;
  if (activity.duration() < kShortestFullKernel) return Limit::too_small;
  const bool is_small = has_few_blocks(graph_.trace, activity);
  if (const Limit limit = by_roofline(activity, is_small); limit != Limit::unknown) return limit;
  if (is_small) return Limit::too_small;
  if (is_gemm(kind))
    return graph_.kernel_kinds.is_thin(activity.name) ? Limit::bandwidth : of_gemms_;
  return kind == KernelKind::unknown ? of_unknown_ : Limit::bandwidth;
}

bool KernelLimits::underfills(const GpuActivity& activity) const {
  constexpr Nanos kLong = 100 * kMicrosecond;
  return activity.duration() >= kLong && of(activity) == Limit::too_small;
}

double KernelLimits::underfilled_time() const {
  Nanos time = 0;
  for (const GpuActivity& activity : graph_.trace.activities)
    time += underfills(activity) ? window_.overlap(activity) : 0;
  return static_cast<double>(time);
}

bool KernelLimits::misses_tensor_cores(const GpuActivity& activity) const {
  return graph_.kernel_kinds.of(activity) == KernelKind::fp32_gemm &&
         of(activity) == Limit::compute && has_tensor_cores(activity);
}

bool KernelLimits::has_tensor_cores(const GpuActivity& activity) const {
  const Device& device = graph_.trace.devices[activity.device];
  const std::string& kernel = graph_.trace.names[activity.name];
  const bool has_none = contains_any(device.name, {"GTX", " T400", " T600", " T1000", "AMD"});
  return !has_none &&
         (device.compute_major ? *device.compute_major >= 7
                               : starts_with_any(kernel, {"volta", "ampere", "sm80", "sm90"}));
}

std::vector<KernelRow> KernelLimits::list_kernels() const {
  std::map<Index, std::pair<KernelRow, std::array<Nanos, 5>>> totals;
  for (const GpuActivity& activity : graph_.trace.activities) {
    if (!activity.is_kernel() || !window_.meets(activity)) continue;
    auto& [row, by_limit] = totals[activity.name];
    ++row.count;
    row.time += static_cast<double>(window_.overlap(activity));
    by_limit[static_cast<int>(of(activity))] += 1 + window_.overlap(activity);
  }
  std::map<Index, KernelRow> rows;
  for (const auto& [name, total] : totals) {
    const auto& [row, by_limit] = total;
    rows[name] = {graph_.trace.names[name], row.count, row.time,
                  static_cast<Limit>(std::ranges::max_element(by_limit) - by_limit.begin())};
  }
  return ranked(rows, &KernelRow::time);
}

std::vector<Finding> KernelLimits::findings(const std::vector<DeviceReport>& devices) const {
  std::map<Limit, double> time_by_limit;
  double fp32_time = 0;
  for (const GpuActivity& activity : graph_.trace.activities) {
    if (!activity.is_kernel()) continue;
    const auto time = static_cast<double>(window_.overlap(activity));
    time_by_limit[of(activity)] += time;
    if (misses_tensor_cores(activity)) fp32_time += time;
  }
  std::vector<Finding> found;
  if (kernel_time_ == 0) return found;
  const auto [limit, time] =
      *std::ranges::max_element(time_by_limit, {}, [](const auto& entry) { return entry.second; });
  if (!remedy_for(limit).empty()) {
    found.push_back({"limit:" + std::string(id_of(limit)),
                     fmt::format("{} of the kernel time {}",
                                 format_percent(share(time, kernel_time_)), remedy_for(limit))});
  }
  if (share(fp32_time, kernel_time_) >= 2 * kNotableKernelShare) {
    found.push_back(
        {"tensor_cores",
         fmt::format("{} of the kernel time is in fp32 matmuls that miss the tensor cores.",
                     format_percent(share(fp32_time, kernel_time_)))});
  }
  if (share_of(KernelKind::layout) >= kNotableKernelShare) {
    found.push_back(
        {"layout",
         fmt::format("{} of the kernel time converts between NCHW and NHWC. Keep the model and "
                     "its inputs channels-last.",
                     format_percent(share_of(KernelKind::layout)))});
  }
  for (const DeviceReport& device : devices) {
    for (Finding& finding : sensor_findings(device)) found.push_back(std::move(finding));
  }
  return found;
}

}  // namespace gpuwhy
