// The GPU waits while the host reads or decodes its input.
#include <fmt/format.h>

#include "profiler/analysis/numbers.hpp"
#include "profiler/analysis/rules/task_advice.hpp"

namespace gpuwhy::rules::loader_workers {
namespace {

// Shares of the time that the GPU waited for input.
struct InputWait {
  double for_workers = 0;
  double starting_workers = 0;
  double on_disk = 0;
  double for_core = 0;
  double in_data_loader = 0;
  double on_queue = 0;
};

InputWait examine(const DependencyGraph& graph, const Blame& blame) {
  InputWait wait;
  double total = 0;
  for (const Stall& stall : blame.stalls) {
    if (stall.cause != Cause::input) continue;
    const Index thread = graph.schedule.actions[stall.action].thread;
    graph.stacks.during(thread, stall, [&](const Sample& sample, Nanos nanos) {
      const StackFacts& stack = graph.stacks.facts(sample.frame);
      const auto weight = static_cast<double>(nanos);
      total += weight;
      if (stack.waits_for_workers) wait.for_workers += weight;
      if (stack.starts_workers) wait.starting_workers += weight;
      if (stack.in_data_loader) wait.in_data_loader += weight;
      if (stack.task == HostTask::receiving) wait.on_queue += weight;
      if (sample.state == ThreadState::disk) wait.on_disk += weight;
      if (sample.state == ThreadState::runnable) wait.for_core += weight;
    });
  }
  return {share(wait.for_workers, total),    share(wait.starting_workers, total),
          share(wait.on_disk, total),        share(wait.for_core, total),
          share(wait.in_data_loader, total), share(wait.on_queue, total)};
}

std::optional<double> idle_cores(const Trace& trace, const TimeSet& window) {
  std::vector<double> idle;
  for (const CpuReading& reading : trace.cpu) {
    if (window.holds(reading.time)) idle.push_back(reading.idle_cores);
  }
  return idle.empty() ? std::nullopt : std::optional(median(idle));
}

constexpr Phrases kWaysToAddWorkers{"reader threads that fill a queue",
                                    "threads or processes that prepare the next batches",
                                    "worker processes that prefetch batches",
                                    "Dataset.map(num_parallel_calls=tf.data.AUTOTUNE).prefetch(2)",
                                    "worker processes that prefetch batches"};

// What would feed the GPU faster, and whether more loader workers would.
std::string input_advice(const Evidence& seen) {
  const DependencyGraph& graph = seen.graph;
  const Report& report = seen.report;
  const InputWait wait = examine(graph, seen.blame);
  const auto idle = idle_cores(graph.trace, report.window);
  const std::string spare = idle ? fmt::format(" {:.0f} cores stood idle.", *idle) : "";
  if (wait.starting_workers > 0.5) {
    return std::string(kLoaderRestartAdvice);
  }
  if (wait.on_disk > 0.5) {
    return "The thread waits for the disk. Read ahead in the background, or move the data to "
           "faster storage; more workers help only if the disk has more to give.";
  }
  const bool cores_are_full = idle && *idle < 0.75;
  const bool loads_alone = wait.in_data_loader > 0.3 && wait.for_workers <= 0.5;
  if (cores_are_full && loads_alone && wait.for_core <= 0.3 && graph.trace.cpu.back().cores >= 2) {
    return "The launching thread loads it itself, so try DataLoader(num_workers=N). Every core was "
           "in use, but perhaps only by PyTorch's own threads, which spin while they wait. A run "
           "with OMP_NUM_THREADS=1 shows how many are free.";
  }
  if (wait.for_core > 0.3 || cores_are_full) {
    return "More loader workers would not help: no core is free. Make the preparation cheaper, "
           "cache its results, move it to the GPU, or get more cores.";
  }
  if (wait.for_workers > 0.5) {
    return idle ? "The loader's workers cannot keep up, and more would help: raise num_workers." +
                      spare
                : "The loader's workers cannot keep up. Raise num_workers if the machine has idle "
                  "cores.";
  }
  if (wait.on_queue > 0.5) {
    return "The thread waits on a queue or a socket. Add producers, or make them faster." + spare;
  }
  const double input = report.breakdown[Cause::input];
  const double needed =
      std::max(2.0, std::ceil(share(input, report.breakdown.total() - input) - 0.05));
  return fmt::format(
      "The launching thread loads it itself, so workers would help: use {}. About {:.0f} would "
      "keep up.{}",
      wait.in_data_loader > 0.3 ? "DataLoader(num_workers=N)" : seen.phrase(kWaysToAddWorkers),
      needed, spare);
}

bool applies(const Evidence& seen) { return seen.costs(Cause::input); }

Change change(const Evidence& seen) {
  return with_warm_caches(seen, Cause::input,
                          {{.input_factor = 0}, {under_load({.input_factor = 0.25})}});
}

Advice advise(const Evidence& seen) {
  return {"Have the data ready before the GPU needs it", input_advice(seen)};
}

const RegisteredRule kRule({"loader-workers", Cause::input, applies, change, advise});

}  // namespace
}  // namespace gpuwhy::rules::loader_workers
