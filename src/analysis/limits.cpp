#include "analysis/limits.hpp"

#include <fmt/format.h>

#include <map>

#include "analysis/numbers.hpp"
#include "analysis/sensors.hpp"
#include "base/strings.hpp"
#include "base/text.hpp"

namespace gpuwhy {
namespace {

// Starting and draining a kernel takes about this long whatever it does.
constexpr Nanos kShortestFullKernel = 4 * kMicrosecond;
constexpr double kNotableKernelShare = 0.05;

bool is_product(KernelKind kind) {
  return kind == KernelKind::tensor_product || kind == KernelKind::fp32_product ||
         kind == KernelKind::other_product;
}

// What GPM says of the time in which kernels ran. Its shares are of all time, idle included.
Limit measured_limit(const DeviceReport& device) {
  const Sensors& gpm = device.sensors;
  if (!device.breakdown || !gpm.sm_active || !gpm.dram_active || !gpm.tensor_active || gpm.shared) {
    return Limit::unknown;
  }
  const double busy = share((*device.breakdown)[Cause::gpu], device.breakdown->total());
  if (busy < 0.2) return Limit::unknown;
  const double arithmetic = std::max(*gpm.tensor_active, gpm.fp32_active.value_or(0)) / busy;
  const double memory = *gpm.dram_active / busy;
  if (*gpm.sm_active / busy < 0.3) return Limit::too_small;
  if (memory >= 0.5 && memory > 1.5 * arithmetic) return Limit::bandwidth;
  return arithmetic >= 0.5 && arithmetic > memory ? Limit::compute : Limit::unknown;
}

std::string_view remedy_for(Limit limit) {
  switch (limit) {
    case Limit::compute:
      return "is limited by arithmetic. Lower precision or a card with more TFLOP/s helps.";
    case Limit::bandwidth:
      return "is limited by memory bandwidth. Fusing kernels, smaller types or faster memory "
             "helps; "
             "more cores do not.";
    case Limit::too_small:
      return "is in kernels too small to fill the card. Larger batches or fusing them helps; a "
             "bigger "
             "card does not.";
    default:
      return {};
  }
}

}  // namespace

Limits::Limits(const Model& model, const Interval& window, const std::vector<DeviceReport>& devices)
    : model_(model), window_(window) {
  for (const Operation& operation : model.trace.operations) {
    if (!operation.is_kernel()) continue;
    const auto time = static_cast<double>(operation.overlap(window));
    time_by_kind_[static_cast<int>(model.kernel_kinds.of(operation))] += time;
    kernel_time_ += time;
  }
  const auto busiest = std::ranges::max_element(devices, {}, &DeviceReport::busy);
  const Limit measured = busiest != devices.end() ? measured_limit(*busiest) : Limit::unknown;
  if (share_of(KernelKind::unknown) > 0.5) of_unknown_ = measured;
  // Products with a thin side, as in decoding text, only stream their weights.
  const double products = share_of(KernelKind::tensor_product) +
                          share_of(KernelKind::fp32_product) + share_of(KernelKind::other_product);
  if (products > 0.6 && measured == Limit::bandwidth) of_products_ = measured;
}

double Limits::share_of(KernelKind kind) const {
  return share(time_by_kind_[static_cast<int>(kind)], kernel_time_);
}

Limit Limits::of(const Operation& operation) const {
  const KernelKind kind = model_.kernel_kinds.of(operation);
  if (kind == KernelKind::collective) return Limit::communication;
  const std::int64_t cores = model_.trace.devices[operation.device].multiprocessors.value_or(0);
  const bool few_blocks =
      operation.is_kernel() && operation.size > 0 && operation.size * 2 <= cores;
  if (few_blocks || operation.duration() < kShortestFullKernel) return Limit::too_small;
  if (is_product(kind)) return of_products_;
  return kind == KernelKind::unknown ? of_unknown_ : Limit::bandwidth;
}

bool Limits::misses_tensor_cores(const Operation& operation) const {
  if (model_.kernel_kinds.of(operation) != KernelKind::fp32_product ||
      of(operation) != Limit::compute) {
    return false;
  }
  const Device& device = model_.trace.devices[operation.device];
  const std::string& kernel = model_.trace.names[operation.name];
  const bool has_none = contains_any(device.name, {"GTX", " T400", " T600", " T1000", "AMD"});
  return !has_none &&
         (device.compute_major ? *device.compute_major >= 7
                               : starts_with_any(kernel, {"volta", "ampere", "sm80", "sm90"}));
}

std::vector<KernelRow> Limits::list_kernels() const {
  std::map<Index, std::pair<KernelRow, std::array<Nanos, 5>>> totals;
  for (const Operation& operation : model_.trace.operations) {
    if (!operation.is_kernel() || operation.end <= window_.start || operation.start >= window_.end)
      continue;
    auto& [row, by_limit] = totals[operation.name];
    ++row.count;
    row.time += static_cast<double>(operation.overlap(window_));
    by_limit[static_cast<int>(of(operation))] += 1 + operation.overlap(window_);
  }
  std::map<Index, KernelRow> rows;
  for (const auto& [name, total] : totals) {
    const auto& [row, by_limit] = total;
    rows[name] = {model_.trace.names[name], row.count, row.time,
                  static_cast<Limit>(std::ranges::max_element(by_limit) - by_limit.begin())};
  }
  return ranked(rows, &KernelRow::time);
}

std::vector<Finding> Limits::findings(const std::vector<DeviceReport>& devices) const {
  std::map<Limit, double> time_by_limit;
  double fp32_time = 0;
  for (const Operation& operation : model_.trace.operations) {
    if (!operation.is_kernel()) continue;
    const auto time = static_cast<double>(operation.overlap(window_));
    time_by_limit[of(operation)] += time;
    if (misses_tensor_cores(operation)) fp32_time += time;
  }
  std::vector<Finding> found;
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
         fmt::format("{} of the kernel time is in fp32 products that miss the tensor cores.",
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
