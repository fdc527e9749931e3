#include "burn/burn.hpp"

#include <fmt/format.h>

#include <thread>

#include "burn/worker.hpp"
#include "compute/cublas.hpp"
#include "compute/targets.hpp"
#include "monitor/health.hpp"
#include "nvidia/xid_watch.hpp"

namespace gpuwhy::burn {
namespace {

constexpr Nanos kPause = 250 * kMillisecond;
constexpr Nanos kLongestSilence = 30 * kSecond;
constexpr Nanos kLongestStart = 120 * kSecond;
// For a card that names no slowdown point.
constexpr double kCautiousCelsius = 90;

const FactSet kWatched =
    health_facts() | FactSet{Fact::power, Fact::sm_clock, Fact::corrected_errors};

std::optional<double> scaled(std::optional<std::int64_t> number, double by = 1) {
  return number ? std::optional(static_cast<double>(*number) * by) : std::nullopt;
}

std::vector<compute::Target> claim_targets(Nvml& nvml, const Plan& plan) try {
  std::vector<compute::Target> targets = compute::find_targets(nvml, plan.ids);
  int oldest = targets.front().cuda.capability;
  for (const compute::Target& target : targets) {
    oldest = std::min(oldest, target.cuda.capability);
    if (target.is_busy && !plan.force) {
      throw UserError(
          fmt::format("another program is using GPU {}; gpuwhy status names it. Choose others with "
                      "-i, or add --force.",
                      target.index));
    }
  }
  compute::open_cublas(oldest);
  return targets;
} catch (const compute::CudaError& error) {
  throw UserError(
      fmt::format("CUDA does not start: {}. Run gpuwhy doctor to learn why.", error.what()));
}

GpuHistory begin_history(const compute::Target& target, const GpuFacts& facts, const Plan& plan) {
  const HeatLimits limits = heat_limits(facts);
  const auto slowdown = scaled(limits.slowdown ? limits.slowdown : limits.max_operating);
  return {.index = target.index,
          .name = target.cuda.name,
          .uuid = target.cuda.uuid,
          .memory_bytes = target.cuda.memory_bytes,
          .power_limit_watts = scaled(facts.number(Fact::enforced_power_limit), 1e-3),
          .slowdown_celsius = slowdown,
          .max_celsius = plan.max_celsius.value_or(slowdown.value_or(kCautiousCelsius)),
          .is_shared = target.is_busy};
}

void observe(GpuHistory& gpu, const Worker& worker, const GpuFacts& first, const GpuFacts& now,
             Nanos time) {
  gpu.work = worker.work();
  // A late answer from NVML alone is no fault, as long as the work goes on.
  gpu.is_lost = gpu.is_lost || (!now.answers() && now.status != NvmlStatus::no_answer);
  gpu.is_hung = gpu.work.phase != Phase::done &&
                monotonic_now() - worker.last_progress() >
                    (gpu.work.phase == Phase::starting ? kLongestStart : kLongestSilence);
  if (!now.answers()) return;
  const auto growth = [&](Fact count) {
    return first.knows(count) && now.knows(count)
               ? std::max<std::int64_t>(now[count].number - first[count].number, 0)
               : 0;
  };
  gpu.corrected_errors = std::max(gpu.corrected_errors, growth(Fact::corrected_errors));
  gpu.uncorrected_errors = std::max(gpu.uncorrected_errors, growth(Fact::uncorrected_errors));
  gpu.samples.push_back(
      {time, gpu.work.phase, gpu.work.phase == Phase::compute ? gpu.work.tflops : 0,
       scaled(now.number(Fact::celsius)), scaled(now.number(Fact::power), 1e-3),
       scaled(now.number(Fact::sm_clock)), now.number(Fact::throttle_reasons).value_or(0)});
}

bool is_too_hot(const GpuHistory& gpu) {
  return !gpu.samples.empty() && gpu.samples.back().celsius >= gpu.max_celsius;
}

bool has_ended(const GpuHistory& gpu) {
  return gpu.work.phase == Phase::done || gpu.is_lost || gpu.is_hung;
}

}  // namespace

History run(const Plan& plan, const std::function<bool(const History&)>& show) {
  Nvml nvml;
  const std::vector<compute::Target> targets = claim_targets(nvml, plan);
  std::vector<int> indices;
  indices.reserve(targets.size());
  for (const compute::Target& target : targets) indices.push_back(target.index);
  const XidWatch xids(indices);
  const std::vector<GpuFacts> first = nvml.read(indices, kWatched);

  History history{plan.duration};
  std::vector<Worker> workers;
  const Nanos began = monotonic_now();
  // Memory is tested last, while the card is hot.
  const Nanos for_memory = std::min(plan.duration / 8, 120 * kSecond);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    history.gpus.push_back(begin_history(targets[i], first[i], plan));
    workers.emplace_back(targets[i].cuda, began + plan.duration - for_memory,
                         began + plan.duration);
  }
  while (!std::ranges::all_of(history.gpus, has_ended)) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(kPause));
    const std::vector<GpuFacts> now = nvml.read(indices, kWatched, kSecond);
    history.elapsed = monotonic_now() - began;
    for (std::size_t i = 0; i < workers.size(); ++i)
      observe(history.gpus[i], workers[i], first[i], now[i], history.elapsed);
    if (!show(history)) history.interrupted = true;
    // All stop, since cards heat each other.
    const bool stops = history.interrupted || std::ranges::any_of(history.gpus, is_too_hot);
    for (std::size_t i = 0; i < workers.size(); ++i) {
      if (stops || has_ended(history.gpus[i])) workers[i].stop();
    }
  }
  std::map<int, XidErrors> errors = xids.errors();
  for (GpuHistory& gpu : history.gpus) {
    for (const auto& [code, count] : errors[gpu.index].count_by_code) gpu.xids.push_back(code);
  }
  return history;
}

}  // namespace gpuwhy::burn
