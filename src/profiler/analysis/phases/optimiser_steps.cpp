// A training step ends with the optimiser's update, however many micro-batches came before it.
//
// A GAN updates its critic C twice and then its generator G, and evaluates after two such steps:
//
//   ..C ..C ..G   ..C ..C ..G   eval eval ..C ..C ..G
//
// The updates repeat with a period of three, so every third ends a step. The last stretch is too
// large for one, so only its end is a step, and the rest is left for another loop.
#include "profiler/analysis/phases/loop.hpp"

namespace gpuwhy {
namespace {

constexpr std::size_t kLongestPeriod = 12;

struct Update {
  Index end = 0;                // a position
  std::uint64_t signature = 0;  // of its kernels' names and sizes, which tell optimisers apart
  Index gemms = 0;              // since the update before
};

// The optimiser's kernels come in bursts, with no pass of a model between them. A pass shows by its
// matmuls or a graph that may hide them, or if it has none, by its length.
std::vector<Update> updates_in(const LaunchSequence& sequence, const Positions& stretch) {
  constexpr Index kLongestBreak = 32;
  const Trace& trace = sequence.graph().trace;
  const KernelKinds& kinds = sequence.graph().kernel_kinds;
  std::vector<Update> updates;
  const Index other_kernel = sequence.over(stretch).gemms > 0 ? 0 : 1;
  Index since = kLongestBreak;
  for (Index number = sequence.before(stretch.from).kernels;
       number < sequence.before(stretch.to).kernels; ++number) {
    const GpuActivity& kernel = sequence.kernel(number);
    if (kinds.role_of(kernel.name) != KernelRole::optimiser) {
      const bool is_closed_graph = trace.detail != Detail::traced && is_from_graph(trace, kernel);
      since = is_gemm(kinds.of(kernel)) || is_closed_graph
                  ? kLongestBreak
                  : std::min(since + other_kernel, kLongestBreak);
      continue;
    }
    const Index end = sequence.position_after(number + 1);
    if (since == kLongestBreak && (updates.empty() || end > updates.back().end))
      updates.emplace_back();
    updates.back() = {end, updates.back().signature * 31 +
                               static_cast<std::uint64_t>(kernel.name) * 1021 +
                               static_cast<std::uint64_t>(kernel.size)};
    since = 0;
  }
  return updates;
}

// An optimiser that is no multi-tensor one still has its range in PyTorch's traces.
std::vector<Update> annotated_updates(const LaunchSequence& sequence, const Positions& stretch) {
  const Trace& trace = sequence.graph().trace;
  std::vector<Update> updates;
  for (const Range& range : trace.ranges) {
    if (!trace.names[range.name].starts_with("Optimizer.step")) continue;
    const Positions span{sequence.position_at(range.start), sequence.position_at(range.end)};
    if (span.from < (updates.empty() ? stretch.from : updates.back().end) || span.to > stretch.to ||
        sequence.kernels_in(span) == 0)
      continue;
    Update update{span.to};
    for (Index number = sequence.before(span.from).kernels;
         number < sequence.before(span.to).kernels; ++number)
      update.signature += static_cast<std::uint64_t>(sequence.kernel(number).size) + 1;
    updates.push_back(update);
  }
  return updates;
}

// The shortest period that the updates keep, if they differ. Evaluations break any period, and so
// does a first update, which makes the optimiser's state.
template <class Key>
std::size_t period_of(const std::vector<Update>& updates, Key Update::*key, std::size_t longest) {
  const auto breaks_of = [&](std::size_t period) {
    std::size_t breaks = 0;
    for (std::size_t i = period; i < updates.size(); ++i)
      breaks += updates[i].*key != updates[i - period].*key ? 1 : 0;
    return breaks;
  };
  const std::size_t changes = breaks_of(1);
  if (changes * kLongestPeriod < updates.size()) return 1;
  for (std::size_t period = 2; period <= longest && period * kFewestSteps <= updates.size();
       ++period) {
    if (breaks_of(period) * 2 < changes - 1) return period;
  }
  return 1;
}

// A graph may hold whole steps, whose updates the light level cannot see. Its replays are no part
// of an eager pass that follows them, such as that of an epoch's short last batch.
Positions without_replays(const LaunchSequence& sequence, const Positions& step) {
  if (sequence.over(step).closed_graphs < kFewestReplays) return step;
  Index end = step.to;
  while (sequence.over({end - 1, end}).closed_graphs == 0) --end;
  const bool pass_is_eager =
      sequence.over({step.from, end}).gemms == 0 && sequence.over({end, step.to}).gemms > 0;
  return pass_is_eager ? Positions{end, step.to} : step;
}

}  // namespace

std::optional<Loop> optimiser_steps(const LaunchSequence& sequence, const Stretches& stretches,
                                    const TimeSet& compiling) {
  Loop loop{.kind = PhaseKind::training};
  for (const Positions& stretch : stretches) {
    std::vector<Update> updates = updates_in(sequence, stretch);
    if (updates.empty() && stretches.size() == 1) updates = annotated_updates(sequence, stretch);
    for (std::size_t i = 1; i < updates.size(); ++i)
      updates[i].gemms = sequence.over({updates[i - 1].end, updates[i].end}).gemms;
    std::size_t period = period_of(updates, &Update::signature, kLongestPeriod);
    // Two networks of one size have like updates, but unlike passes.
    if (period == 1) period = period_of(updates, &Update::gemms, 2);
    // Counted from the end, since the run's last update ends a step.
    Index from = stretch.from;
    for (std::size_t i = (updates.size() + period - 1) % period; i < updates.size(); i += period) {
      loop.launches.push_back(without_replays(sequence, {from, updates[i].end}));
      from = updates[i].end;
    }
  }
  if (size_of(loop.launches) < kFewestSteps) return std::nullopt;
  const StepSizes sizes(sequence, loop.launches);
  for (Positions& step : loop.launches) {
    const bool is_first = &step == loop.launches.data();
    // A compiler's trials make a step large too.
    const Interval time = sequence.time_of(step);
    if (!is_first && 2 * compiling.overlap(time) > time.duration()) continue;
    if (sequence.kernels_in(step) > (is_first ? sizes.usual : sizes.most)) {
      step.from = std::min(step.to - 1,
                           sequence.position_after(sequence.before(step.to).kernels - sizes.usual));
    }
  }
  // A trace may begin in mid-step.
  if (sequence.kernels_in(loop.launches.front()) * 10 < sizes.usual * 9)
    loop.launches.erase(loop.launches.begin());
  return loop;
}

}  // namespace gpuwhy
