#include <cmath>

#include "profiler/analysis/numbers.hpp"
#include "profiler/analysis/phases/loop.hpp"

namespace gpuwhy {
namespace {

constexpr int kMostLoops = 5;
template <class Number>
Number quantile(std::vector<Number> values, double fraction) {
  const auto place =
      values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

LaunchTotals total_of(const LaunchSequence& sequence, const std::vector<Positions>& spans) {
  LaunchTotals total;
  for (const Positions& span : spans) {
    const LaunchTotals own = sequence.over(span);
    total.done += own.done;
    total.kernel_time += own.kernel_time;
    total.kernels += own.kernels;
    total.gemms += own.gemms;
    total.closed_graphs += own.closed_graphs;
    total.set_ups += std::min(1, own.set_ups);
  }
  return total;
}

// A few kernels between two steps, to log say, belong to the second.
void close_small_gaps(const LaunchSequence& sequence, const Stretches& stretches, Loop& loop) {
  const Index most = extra_kernels(StepSizes(sequence, loop.launches).usual);
  for (std::size_t i = 1; i < loop.launches.size(); ++i) {
    const Positions gap{loop.launches[i - 1].to, loop.launches[i].from};
    const auto stretch = std::ranges::upper_bound(stretches, gap.to, {}, &Positions::to);
    if (stretch->from <= gap.from && sequence.kernels_in(gap) <= most &&
        sequence.over(gap).closed_graphs < kFewestReplays)
      loop.launches[i].from = gap.from;
  }
}

Stretches without(const LaunchSequence& sequence, const Stretches& stretches, const Loop& loop) {
  Stretches rest;
  const auto keep = [&](const Positions& span) {
    if (sequence.kernels_in(span) > 0) rest.push_back(span);
  };
  auto step = loop.launches.begin();
  for (Positions stretch : stretches) {
    for (; step != loop.launches.end() && step->from < stretch.to; ++step) {
      keep({stretch.from, step->from});
      stretch.from = step->to;
    }
    keep(stretch);
  }
  return rest;
}

std::optional<Loop> next_loop(const LaunchSequence& sequence, const Stretches& stretches,
                              const TimeSet& compiling) {
  auto loop = named_steps(sequence, stretches);
  if (!loop) loop = optimiser_steps(sequence, stretches, compiling);
  if (!loop) loop = periodic_steps(sequence, stretches);
  if (!loop) return loop;
  close_small_gaps(sequence, stretches, *loop);
  for (const Positions& step : loop->launches) loop->steps.each.push_back({sequence.time_of(step)});
  return loop;
}

// Filling a model's weights repeats, and so does autotuning. The real work comes after them.
bool only_sets_up(const LaunchSequence& sequence, const TimeSet& compiling, const Loop& loop) {
  const LaunchTotals own = total_of(sequence, loop.launches);
  Nanos building = 0;
  for (const Step& step : loop.steps.each) building += compiling.overlap(step);
  const Nanos later = sequence.over({loop.launches.back().to, sequence.size()}).kernel_time;
  if (own.set_ups * 2 > size_of(loop.launches) || 2 * building > own.done)
    return 2 * later > own.kernel_time;
  return own.gemms == 0 && own.closed_graphs == 0 && !loop.steps.from_markers &&
         later > 10 * own.kernel_time;
}

// A loop that is found in two rounds, as when its steps have two sizes, is one.
bool is_like(const LaunchSequence& sequence, const Loop& a, const Loop& b) {
  const auto middle = [](const Loop& loop) { return loop.launches[loop.launches.size() / 2]; };
  const Index size = sequence.kernels_in(middle(a));
  return a.kind == b.kind && a.steps.from_markers == b.steps.from_markers &&
         std::abs(sequence.kernels_in(middle(b)) - size) * 4 <= size &&
         similarity(sequence.names_in(middle(a)), sequence.names_in(middle(b))) >= kSameKind;
}

void join(const LaunchSequence& sequence, const Loop& other, Loop& loop) {
  loop.launches.insert(loop.launches.end(), other.launches.begin(), other.launches.end());
  std::ranges::sort(loop.launches, {}, &Positions::from);
  loop.steps.each.clear();
  for (const Positions& step : loop.launches) loop.steps.each.push_back({sequence.time_of(step)});
}

// Without warm-up and stalls.
Nanos usual_time(const LaunchSequence& sequence, const Loop& loop) {
  std::vector<Nanos> times(loop.launches.size());
  std::ranges::transform(loop.launches, times.begin(),
                         [&](auto& step) { return sequence.over(step).done; });
  return median(times) * size_of(times);
}

// A small loop is not worth a phase. Before the main one it is likely its first step's layers.
void drop_minor(const LaunchSequence& sequence, std::vector<Loop>& loops) {
  if (loops.empty()) return;
  const Loop& main =
      *std::ranges::max_element(loops, {}, [&](auto& loop) { return usual_time(sequence, loop); });
  const Nanos longest = usual_time(sequence, main);
  const Index start = main.launches.front().to;
  std::erase_if(loops, [&](const Loop& loop) {
    return usual_time(sequence, loop) < longest / (loop.launches.back().to <= start ? 20 : 100);
  });
}

// Loops that hold little of the kernel time from their start on are a detail of a larger whole.
bool explain_most_work(const LaunchSequence& sequence, const std::vector<Loop>& loops) {
  Index first = sequence.size();
  Nanos kernel_time = 0;
  Nanos replaying = 0;
  for (const Loop& loop : loops) {
    first = std::min(first, loop.launches.front().from);
    const LaunchTotals own = total_of(sequence, loop.launches);
    kernel_time += own.kernel_time;
    // Such a graph counts as one kernel, whatever it holds, so only the clock can weigh it.
    if (own.closed_graphs > 0) replaying += own.done;
  }
  if (!sequence.graph().trace.covers_start) first = 0;
  const LaunchTotals all = sequence.over({first, sequence.size()});
  return 2 * kernel_time >= all.kernel_time || 2 * replaying > all.done;
}

}  // namespace

StepSizes::StepSizes(const LaunchSequence& sequence, const std::vector<Positions>& steps) {
  std::vector<Index> sizes(steps.size());
  std::ranges::transform(steps, sizes.begin(),
                         [&](auto& step) { return sequence.kernels_in(step); });
  const Index low = quantile(sizes, 0.25);
  const Index high = quantile(sizes, 0.7);
  usual = quantile(sizes, 0.5);
  least = low - 3 * (high - low) - usual / 3;
  most = high + 3 * (high - low) + extra_kernels(usual);
}

std::vector<Loop> find_loops(const LaunchSequence& sequence, const TimeSet& compiling) {
  if (auto marked = marked_steps(sequence)) return {std::move(*marked)};
  std::vector<Loop> loops;
  Stretches rest{{0, sequence.size()}};
  for (int round = 0; round < kMostLoops && !rest.empty(); ++round) {
    auto loop = next_loop(sequence, rest, compiling);
    if (!loop) break;
    rest = without(sequence, rest, *loop);
    const auto like =
        std::ranges::find_if(loops, [&](auto& one) { return is_like(sequence, one, *loop); });
    if (only_sets_up(sequence, compiling, *loop)) continue;
    if (like != loops.end()) {
      join(sequence, *loop, *like);
    } else {
      loops.push_back(std::move(*loop));
    }
  }
  drop_minor(sequence, loops);
  if (!explain_most_work(sequence, loops)) loops.clear();
  std::ranges::sort(loops, {}, [](const Loop& loop) { return loop.launches.front().from; });
  return loops;
}

}  // namespace gpuwhy
