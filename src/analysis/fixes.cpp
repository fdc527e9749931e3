#include "analysis/fixes.hpp"

#include "analysis/numbers.hpp"
#include "analysis/other_gpus.hpp"

namespace gpuwhy {
namespace {

constexpr double kWorthwhileSpeedup = 1.15;
constexpr double kHealthyGpuShare = 0.7;
// A cheaper fix is named if it saves this much of what the best one does.
constexpr double kNearlyAll = 0.8;
// A GPU that never rests runs about this much slower, at its power limit.
constexpr double kSustainedSlowdown = 1.1;
constexpr Nanos kGraphNodeLag = 100;
constexpr std::int64_t kLargeCopyBytes = 4 << 20;

double saving(double speedup) { return 1 - 1 / speedup; }

Scenario under_load(Scenario scenario) {
  scenario.operation_factor = [](const Operation& op) {
    return op.is_kernel() ? kSustainedSlowdown : 1.0;
  };
  return scenario;
}

// In GB/s: what the trace's own pinned copies reached, or else what the card's link usually does.
double pinned_rate(const Trace& trace) {
  std::vector<double> rates;
  for (const Operation& copy : trace.operations) {
    if (copy.is_transfer() && copy.host_memory == HostMemory::pinned &&
        copy.size >= kLargeCopyBytes) {
      rates.push_back(share(static_cast<double>(copy.size), static_cast<double>(copy.duration())));
    }
  }
  const Device& device = trace.devices[trace.operations.front().device];
  const Card* card = card_of(device);
  const std::int64_t major = device.compute_major.value_or(0);
  const int generation = card != nullptr ? card->pcie_generation
                         : major >= 9    ? 5
                         : major == 8    ? 4
                                         : 3;
  return std::max(0.1, median(rates, pcie_rate(generation)));
}

class FixPricer {
 public:
  explicit FixPricer(const Predictor& predictor) : predictor_(predictor) {}

  Fix price(Cause cause, const Scenario& likely, std::initializer_list<Scenario> others) const {
    const Speedup range = predictor_.predict(likely, others);
    // A fix that would slow the program is one not to make.
    const double real = std::max(1.0, predictor_.unprofiled_speedup(likely));
    // The profiler's cost can hide a gain, by making the host the limit in its place.
    return {cause,
            {std::max(real, range.likely), std::max(1.0, range.low), std::max(1.0, range.high)},
            real};
  }

  Fix copies() const {
    const double rate = pinned_rate(predictor_.model().trace);
    Fix pin = price(Cause::copy, {.pinned_rate = rate},
                    {{.pinned_rate = rate / 2}, {.pinned_rate = rate * 1.1}});
    pin.pinning = true;
    const Scenario overlapped{.pinned_rate = rate, .overlapped_copies = true};
    const Fix overlap = price(Cause::copy, overlapped, {under_load(overlapped)});
    const bool pinning_pays = pin.real_speedup >= kWorthwhileSpeedup ||
                              saving(pin.real_speedup) >= saving(overlap.real_speedup) / 2;
    return pinning_pays ? pin : overlap;
  }

  Fix collectives() const {
    const auto keeping = [&](double part) {
      return Scenario{.operation_factor =
                          [this, part](const Operation& op) {
                            return predictor_.model().kernel_kinds.of(op) == KernelKind::collective
                                       ? part
                                       : 1.0;
                          },
                      .collective_factor = part};
    };
    return price(Cause::collective, keeping(0), {keeping(0.5)});
  }

  // Half precision on tensor cores; real products reach about 90% of the rated gain.
  Fix tensor_cores(const Limits& limits) const {
    const Trace& trace = predictor_.model().trace;
    const Card* card = card_of(trace.devices[trace.operations.front().device]);
    const double rated = card != nullptr && card->fp16_tensor_tflops > 0
                             ? card->fp16_tensor_tflops / card->fp32_tflops
                             : 4;
    const auto faster = [&](double gain) {
      return Scenario{.operation_factor = [&limits, gain](const Operation& op) {
        // A short product is bound by its memory traffic, which only halves.
        const double reached = op.duration() < kMillisecond ? std::min(gain, 3.0) : gain;
        return limits.misses_tensor_cores(op) ? 1 / reached : 1.0;
      }};
    };
    return price(Cause::gpu, faster(0.9 * rated),
                 {faster(std::min(2.0, 0.7 * rated)), faster(rated)});
  }

 private:
  const Predictor& predictor_;
};

}  // namespace

std::vector<Fix> price_fixes(const Predictor& predictor, const Breakdown& breakdown,
                             const Limits& limits) {
  const FixPricer pricer(predictor);
  const auto costs = [&](Cause cause) { return breakdown[cause] > 0.002 * breakdown.total(); };
  std::vector<Fix> fixes;
  const auto add_simple = [&](Cause cause, const Scenario& likely, const Scenario& worse) {
    fixes.push_back(pricer.price(cause, likely, {under_load(worse)}));
  };
  // Host work and launching that a wait exposed are blamed on `sync`, yet their own fixes apply.
  if (costs(Cause::input)) add_simple(Cause::input, {.input_factor = 0}, {.input_factor = 0.25});
  if (costs(Cause::host) || costs(Cause::sync))
    add_simple(Cause::host, {.host_factor = 0}, {.host_factor = 0.5});
  if (costs(Cause::launch) || costs(Cause::sync)) {
    add_simple(Cause::launch, {.graph_node_lag = kGraphNodeLag}, {.graph_node_lag = kMicrosecond});
  }
  if (costs(Cause::sync) || costs(Cause::input)) {
    add_simple(Cause::sync, {.without_waits = true}, {.without_waits = true});
  }
  if (costs(Cause::alloc)) {
    add_simple(Cause::alloc, {.without_allocations = true}, {.without_allocations = true});
  }
  if (costs(Cause::copy)) fixes.push_back(pricer.copies());
  if (costs(Cause::collective)) fixes.push_back(pricer.collectives());
  if (limits.share_of(KernelKind::fp32_product) > 0.1) fixes.push_back(pricer.tensor_cores(limits));
  std::ranges::stable_sort(fixes, std::greater{}, &Fix::real_speedup);
  return fixes;
}

Cause choose_cause(const std::vector<Fix>& fixes, const Breakdown& breakdown,
                   double profiler_cost) {
  Cause largest = Cause::host;
  for (const auto& words : kCauses) {
    if (words.cause != Cause::gpu && breakdown[words.cause] > breakdown[largest])
      largest = words.cause;
  }
  if (largest == Cause::startup && breakdown[largest] > breakdown[Cause::gpu]) return largest;

  const auto best =
      std::ranges::find_if(fixes, [](const Fix& fix) { return fix.cause != Cause::gpu; });
  if (best == fixes.end() || best->real_speedup < kWorthwhileSpeedup) {
    // Several causes can hide each other, and an idle GPU is never called healthy.
    const double steady = breakdown.total() - breakdown[Cause::startup] - profiler_cost;
    return breakdown[Cause::gpu] >= kHealthyGpuShare * steady ? Cause::gpu : largest;
  }
  // Cheapest first. Host work is last, since nobody can make it vanish.
  for (const Cause cheap :
       {Cause::alloc, Cause::input, Cause::collective, Cause::copy, Cause::sync, Cause::launch}) {
    const auto fix = std::ranges::find(fixes, cheap, &Fix::cause);
    if (fix == fixes.end()) continue;
    // Other fixes gain by hiding the input under GPU work, which leaves it the root of the trouble.
    const double enough = cheap == Cause::input && largest == cheap ? kNearlyAll / 2 : kNearlyAll;
    if (saving(fix->real_speedup) >= enough * saving(best->real_speedup) &&
        fix->real_speedup >= best->real_speedup / 2) {
      return cheap;
    }
  }
  return best->cause;
}

}  // namespace gpuwhy
