// A slow step is set aside if what slowed it is rare. If that recurs, it is part of the step: a
// loader with four workers makes every fourth step slow, and a median would hide it.
#include "profiler/analysis/phases/typical_steps.hpp"

#include <map>

#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

// A shorter delay may be the scheduler's doing.
constexpr Nanos kShortestStall = 5 * kMillisecond;

enum class Delay { none, compiling, task, input, unknown, after_break };

class StepSorter {
 public:
  StepSorter(const LaunchSequence& sequence, const HostTasks& tasks, const Loop& loop)
      : sequence_(sequence),
        tasks_(tasks),
        loop_(loop),
        count_(loop.steps.count()),
        usual_(median(loop.steps.durations())) {
    for (Index step = 0; step < count_; ++step) delays_.push_back(delay_of(step));
  }

  // How many steps lead the typical ones.
  Index warm_up(bool starts_cold) const {
    constexpr Index kMostCompilingSteps = 8;
    const Index early = std::max(2, count_ / 5);
    const Index least = starts_cold && count_ > 1 ? 1 : 0;
    Index end = least;
    while (end < count_ && (delays_[end] != Delay::none || (starts_cold && is_new_and_slow(end))))
      ++end;
    // A program that goes on compiling for that long does so as part of its work.
    if (end > std::max(early, kMostCompilingSteps) || end == count_) return least;
    if (!starts_cold && recurs(delays_[0], delays_[0] == Delay::input ? 0 : end) &&
        (delays_[0] == Delay::input || !dwarfs_later_delays(end)))
      return 0;
    // Compiling, autotuning and capturing a graph can come after a few quick steps.
    if (recurs(Delay::compiling, early)) return end;
    for (Index step = end; starts_cold && step < std::min({early, count_ - 1, kMostCompilingSteps});
         ++step) {
      if (delays_[step] == Delay::compiling) end = step + 1;
    }
    return end;
  }

  std::vector<bool> rare_after(Index warm_up) const {
    std::map<Delay, bool> recurring;
    std::vector<bool> rare(count_);
    for (Index step = warm_up; step < count_; ++step) {
      const auto [entry, added] = recurring.try_emplace(delays_[step]);
      if (added) entry->second = recurs(delays_[step], warm_up);
      rare[step] = !entry->second;
    }
    return rare;
  }

 private:
  Nanos excess_of(Index step) const { return loop_.steps.each[step].time - usual_; }

  // Whether the steps before `end` lose more time than all later slow ones together.
  bool dwarfs_later_delays(Index end) const {
    Nanos balance = 0;
    for (Index step = 0; step < count_; ++step) {
      if (delays_[step] != Delay::none) balance += step < end ? excess_of(step) : -excess_of(step);
    }
    return balance > 0;
  }

  bool is_new_and_slow(Index step) const {
    const LaunchTotals own = sequence_.over(loop_.launches[step]);
    return own.new_kernels + own.set_ups > 0 && 4 * excess_of(step) > usual_;
  }

  Delay delay_of(Index index) const {
    const Step& step = loop_.steps.each[index];
    const Nanos excess = excess_of(index);
    if (count_ < kFewestSteps || excess < std::max(kShortestStall, usual_ / 4)) return Delay::none;
    const auto time_in = [&](HostTask task) { return tasks_.time_in(task).overlap(step); };
    if (2 * time_in(HostTask::compiling) > excess) return Delay::compiling;
    Nanos tasks = 0;
    for (const HostTask task : {HostTask::importing, HostTask::checkpoint, HostTask::writing,
                                HostTask::collecting, HostTask::starting_workers})
      tasks += time_in(task);
    // New workers then take a while over their first batch.
    if (2 * tasks > excess || time_in(HostTask::starting_workers) > 0) return Delay::task;
    if (excess < usual_) return Delay::none;
    const LaunchTotals own = sequence_.over(loop_.launches[index]);
    if (own.set_ups > 0) return Delay::compiling;
    if (index > 0 && loop_.launches[index - 1].to != loop_.launches[index].from)
      return Delay::after_break;
    return 2 * tasks_.input().overlap(step) > excess ? Delay::input : Delay::unknown;
  }

  // Where most steps compile, the median does too, and they show no delay.
  Index compiling_steps(Index first) const {
    Index count = 0;
    for (Index index = first; index < count_; ++index) {
      const Step& step = loop_.steps.each[index];
      count += delays_[index] == Delay::compiling ||
                       2 * tasks_.time_in(HostTask::compiling).overlap(step) > step.time
                   ? 1
                   : 0;
    }
    return count;
  }

  // Among the steps from `first` on.
  bool recurs(Delay delay, Index first) const {
    const auto times = std::count(delays_.begin() + std::min(first, count_), delays_.end(), delay);
    const Index steps = count_ - first;
    switch (delay) {
      case Delay::none:
        return true;
      case Delay::input:
        return times >= 2;
      case Delay::unknown:
        // Steps may be so short that a stall ten times a second is in few of them.
        return times >= 3 && (times * 32 >= steps || times * (kSecond / 10) >= steps * usual_);
      case Delay::compiling:
        return compiling_steps(first) >= std::max(3, (steps + 7) / 8);
      case Delay::task:
      case Delay::after_break:
        break;
    }
    return times >= 3 && times * 4 >= steps;
  }

  const LaunchSequence& sequence_;
  const HostTasks& tasks_;
  const Loop& loop_;
  Index count_;
  Nanos usual_;
  std::vector<Delay> delays_;
};

}  // namespace

std::vector<RareStep> set_rare_steps_aside(const LaunchSequence& sequence, const HostTasks& tasks,
                                           bool starts_cold, Loop& loop) {
  const StepSorter sorter(sequence, tasks, loop);
  const Index warm_up = sorter.warm_up(starts_cold);
  const std::vector<bool> is_rare = sorter.rare_after(warm_up);
  std::vector<Step> typical;
  std::vector<RareStep> rare;
  Nanos time = 0;
  for (Index index = 0; index < loop.steps.count(); ++index) {
    const Step& step = loop.steps.each[index];
    if (index < warm_up || is_rare[index]) {
      rare.push_back({step, 0, index < warm_up});
    } else {
      typical.push_back(step);
      time += step.time;
    }
  }
  if (time <= 0) return {};
  for (RareStep& step : rare) step.typical = std::min(step.duration(), time / size_of(typical));
  loop.steps.each = std::move(typical);
  loop.steps.set_aside = size_of(rare);
  return rare;
}

TimeSet set_labelled_steps_aside(const Trace& trace, Steps& steps) {
  constexpr double kNoticeablySlower = 1.03;
  TimeSet labelling;
  for (const Interval& burst : trace.labelling) labelling = labelling.plus(burst);
  Steps labelled, plain;
  for (const Step& step : steps.each)
    (labelling.overlap(step) > 0 ? labelled : plain).each.push_back(step);
  if (labelled.each.empty() || plain.count() < std::max(kFewestSteps, labelled.count() / 2) ||
      median(labelled.durations()) < scaled(median(plain.durations()), kNoticeablySlower))
    return {};
  steps.each = std::move(plain.each);
  steps.set_aside += labelled.count();
  TimeSet time;
  for (const Step& step : labelled.each) time.append(step);
  return time;
}

}  // namespace gpuwhy
