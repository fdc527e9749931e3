#include "profiler/analysis/simulate/other_gpus.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "base/text.hpp"
#include "profiler/analysis/numbers.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

// A CUDA context, which the program's own allocations do not show.
constexpr double kContextBytes = 500 << 20;
constexpr double kNoticeable = 1.05;

// Each is the time on the new card over that on the old.
class CardRatios {
 public:
  CardRatios(const Card& from, const Card& to, const Scopes& scopes)
      : from_(from), to_(to), scopes_(scopes) {}

  // `reach` is how closely time follows the rated figures: 1 for fully. `leaning` goes from 0,
  // where the kernel's limit is the one that we found, towards -1 or 1 where it is whichever is
  // best or worst.
  double factor(const GpuActivity& activity, KernelKind kind, Limit limit, double reach,
                double leaning) const {
    if (activity.is_transfer()) {
      const bool link_bound =
          activity.host_memory == HostMemory::pinned && activity.size > kSmallCopyBytes;
      return link_bound ? std::max(1.0, share(static_cast<double>(activity.size) /
                                                  pcie_rate(to_.pcie_generation),
                                              static_cast<double>(activity.duration())))
                        : 1;
    }
    if (limit == Limit::communication) return 1;
    const double memory = std::pow(from_.memory_gb_per_s / to_.memory_gb_per_s, reach);
    const Precision precision = scopes_.precision_of(activity);
    const double arithmetic =
        std::pow(rate(from_, kind, precision) / rate(to_, kind, precision), reach);
    // With its shapes known, a matmul may meet another limit on the other card.
    const bool has_roofline = scopes_.label_of(activity).flops > 0 && limit != Limit::too_small;
    const double expected = has_roofline
                                ? std::pow(scopes_.bounds_of(activity, to_, precision).time() /
                                               scopes_.bounds_of(activity, from_, precision).time(),
                                           reach)
                            : limit == Limit::compute   ? arithmetic
                            : limit == Limit::bandwidth ? memory
                            : limit == Limit::too_small ? small(activity)
                                                        : std::sqrt(arithmetic * memory);
    const double extreme = leaning < 0 ? std::min({expected, arithmetic, memory})
                                       : std::max({expected, arithmetic, memory});
    const double doubt = std::abs(leaning) * (limit == Limit::unknown ? 1 : 0.25);
    return std::pow(expected, 1 - doubt) * std::pow(extreme, doubt);
  }

 private:
  static double rate(const Card& card, KernelKind kind, Precision precision) {
    if (is_gemm(kind)) return gemm_tflops(card, precision);
    return precision == Precision::fp64 ? card.fp64_tflops : card.fp32_tflops;
  }

  // It follows the clock, until the new card is small enough for it to fill.
  double small(const GpuActivity& activity) const {
    const auto blocks =
        static_cast<double>(std::min<std::int64_t>(activity.size, from_.multiprocessors));
    const double crowding = activity.is_kernel() ? std::max(1.0, blocks / to_.multiprocessors) : 1;
    return from_.boost_mhz / to_.boost_mhz * std::sqrt(crowding);
  }

  const Card& from_;
  const Card& to_;
  const Scopes& scopes_;
};

std::string effect_of(const Speedup& speedup) {
  if (speedup.likely >= kNoticeable)
    return "would make this program " + format_speedup(speedup.likely) + " faster";
  if (speedup.likely <= 1 / kNoticeable) {
    return "would slow this program to " + format_speedup(speedup.likely) + " of its speed";
  }
  return "will not help (" + format_speedup(speedup.likely) + ")";
}

std::string subject_of(const OtherGpu& gpu) {
  if (gpu.card != nullptr) return "The " + std::string(gpu.card->name);
  return gpu.factor == 2 ? "A GPU twice as fast"
                         : fmt::format("A GPU {:g} times as fast", gpu.factor);
}

void check_memory(const Card& card, const std::vector<DeviceReport>& devices, WhatIf& result) {
  std::optional<double> peak;
  for (const DeviceReport& device : devices) peak = std::max(peak, device.memory.peak);
  if (!peak) {
    result.advice += "The trace does not say how much memory the run needs. ";
    return;
  }
  result.fits_in_memory = *peak + kContextBytes <= card.usable_gib * (1 << 30);
  if (!*result.fits_in_memory) {
    result.advice += fmt::format(
        "The run would not fit: it held {} and that card offers {:g} GiB. Some of that may be the "
        "framework's cache. ",
        format_bytes(*peak), card.usable_gib);
  }
}

WhatIf predict_on_card(const OtherGpu& gpu, const Predictor& predictor, const Scopes& scopes,
                       const KernelLimits& limits, const std::vector<DeviceReport>& devices) {
  const DependencyGraph& graph = predictor.graph();
  std::vector<const Card*> cards(graph.trace.devices.size());
  std::string advice;
  for (const DeviceReport& used : devices) {
    const Card* card = cards[used.device] = card_of(graph.trace.devices[used.device]);
    if (used.activities == 0) continue;
    if (card == nullptr) {
      WhatIf unknown = without_replay(gpu, std::nullopt);
      unknown.advice = fmt::format(
          "There are no figures for the {}, which this ran on. Give a factor, such as 2x.",
          name_of(graph.trace.devices[used.device]));
      return unknown;
    }
    if (card->name != used.name)
      advice = fmt::format("The {} is taken for a {}. ", used.name, card->name);
  }
  const auto on_card = [&](double reach, double leaning) {
    return Scenario{.activity_factor = [&, reach, leaning](const GpuActivity& activity) {
      return CardRatios(*cards[activity.device], *gpu.card, scopes)
          .factor(activity, graph.kernel_kinds.of(activity), limits.of(activity), reach, leaning);
    }};
  };
  WhatIf result = without_replay(
      gpu, predictor.predict_unprofiled(on_card(0.9, 0), {on_card(0.7, -1), on_card(0.7, 1),
                                                          on_card(1, -1), on_card(1, 1)}));
  result.advice = advice;
  check_memory(*gpu.card, devices, result);
  if (!result.advice.empty()) result.advice.pop_back();
  return result;
}

}  // namespace

OtherGpu parse_other_gpu(const std::string& typed) {
  std::string_view number = typed;
  const bool has_x = number.ends_with('x') || number.ends_with('X');
  if (has_x) number.remove_suffix(1);
  const auto factor = parse_number<double>(number);
  if (!factor || (!has_x && *factor >= 1000)) return {typed, 1, &card_named(typed)};
  if (!has_x) throw UserError(fmt::format("\"{0}\" is no card. For a factor, write {0}x.", typed));
  if (!(*factor >= 0.001 && *factor <= 1000)) {
    throw UserError(fmt::format("the factor in \"{}\" must be from 0.001 to 1000.", typed));
  }
  return {typed, *factor};
}

double pcie_rate(int generation) { return generation >= 5 ? 50 : generation == 4 ? 25 : 12; }

double pinned_rate(const Trace& trace) {
  constexpr std::int64_t kLargeCopyBytes = 4 << 20;
  std::vector<double> rates;
  for (const GpuActivity& copy : trace.activities) {
    if (copy.is_transfer() && copy.host_memory == HostMemory::pinned &&
        copy.size >= kLargeCopyBytes) {
      rates.push_back(share(static_cast<double>(copy.size), static_cast<double>(copy.duration())));
    }
  }
  const Device& device = trace.devices[trace.activities.front().device];
  const Card* card = card_of(device);
  const std::int64_t major = device.compute_major.value_or(0);
  const int generation = card != nullptr ? card->pcie_generation
                         : major >= 9    ? 5
                         : major == 8    ? 4
                                         : 3;
  return std::max(0.1, median(rates, pcie_rate(generation)));
}

Scenario faster_gpu(const DependencyGraph& graph, double factor) {
  return {.activity_factor = [&graph, factor](const GpuActivity& activity) {
    return activity.is_transfer() || graph.kernel_kinds.of(activity) == KernelKind::collective
               ? 1
               : 1 / factor;
  }};
}

Scenario scaled_gpu(const KernelLimits& limits, const DependencyGraph& graph, double factor) {
  return {
      .activity_factor = [&limits, all = faster_gpu(graph, factor)](const GpuActivity& activity) {
        return limits.underfills(activity) ? 1 : all.activity_factor(activity);
      }};
}

WhatIf without_replay(const OtherGpu& gpu, std::optional<Speedup> speedup) {
  return {"gpu:" + valid_utf8(gpu.typed), speedup,
          fmt::format("{} {}.", subject_of(gpu),
                      speedup ? effect_of(*speedup) : "cannot be estimated")};
}

WhatIf predict_on(const OtherGpu& gpu, const Predictor& predictor, const Scopes& scopes,
                  const KernelLimits& limits, const std::vector<DeviceReport>& devices) {
  if (gpu.card != nullptr) return predict_on_card(gpu, predictor, scopes, limits, devices);
  const Scenario all = faster_gpu(predictor.graph(), gpu.factor);
  // A card that is faster by being bigger does nothing for kernels that do not fill this one.
  const Scenario bigger{.activity_factor = [&](const GpuActivity& activity) {
    return limits.of(activity) == Limit::too_small ? 1 : all.activity_factor(activity);
  }};
  const Scenario likely = scaled_gpu(limits, predictor.graph(), gpu.factor);
  Speedup speedup = limits.underfilled_time() > 0
                        ? predictor.predict_unprofiled(likely, {all, bigger})
                        : predictor.predict_unprofiled(all, {bigger});
  // Work that runs across a phase's edge lets the replay move time into or out of the phase. That
  // is no gain or loss of the job's.
  for (double* value : {&speedup.low, &speedup.likely, &speedup.high})
    *value = std::clamp(*value, std::min(1.0, gpu.factor), std::max(1.0, gpu.factor));
  return without_replay(gpu, speedup);
}

}  // namespace gpuwhy
