#include "profiler/analysis/phases/divide_run.hpp"

#include "profiler/analysis/numbers.hpp"
#include "profiler/analysis/phases/events.hpp"
#include "profiler/analysis/phases/loop_kinds.hpp"
#include "profiler/analysis/phases/no_loop.hpp"
#include "profiler/analysis/phases/request_waits.hpp"

namespace gpuwhy {
namespace {

using Boundary = Chunk::Boundary;

TimeSet time_of(const Steps& steps) {
  TimeSet time;
  for (const Step& step : steps.each) time.append(step);
  return time;
}

void time_steps(const TimeSet& waits, Loop& loop) {
  for (Step& step : loop.steps.each) step.time = step.duration() - waits.overlap(step);
}

class RunDivider {
 public:
  RunDivider(const LaunchSequence& sequence, const HostTasks& tasks, const Chunk& chunk)
      : sequence_(sequence),
        graph_(sequence.graph()),
        tasks_(tasks),
        chunk_(chunk),
        limits_(sequence.limits()),
        rest_(limits_) {}

  RunPhases divide() {
    const auto processes = window_of_short_processes(graph_.trace);
    std::vector<Loop> loops = processes
                                  ? std::vector<Loop>{}
                                  : find_loops(sequence_, tasks_.time_in(HostTask::compiling));
    name_loops(sequence_, loops);
    take(PhaseKind::suspended, sequence_.suspended());
    waits_ = request_waits(sequence_, tasks_, loops).plus(sequence_.suspended());
    take(PhaseKind::waiting, waits_);
    for (Loop& loop : loops) add_loop(loop);
    if (has_loop_) {
      divide_around_loops();
    } else {
      add_whole(processes ? *processes : window_without_loop(graph_));
    }
    std::ranges::stable_sort(run_.phases, {},
                             [](const Phase& phase) { return phase.window.start(); });
    return std::move(run_);
  }

 private:
  Phase* take(PhaseKind kind, const TimeSet& wanted) {
    TimeSet own = wanted.within(rest_);
    if (own.empty()) return nullptr;
    rest_ = rest_.minus(own);
    Phase& phase = run_.phases.emplace_back(Phase{kind, {std::move(own)}});
    if (kind == PhaseKind::start_up) phase.window.startup.until = phase.window.end();
    return &phase;
  }

  // The part of a step at an end of the chunk that is not an end of the program.
  TimeSet ragged_ends(const Loop& loop, Boundary wanted) const {
    const Nanos longest = 2 * median(loop.steps.durations());
    const auto is_short = [&](const Interval& part) {
      return part.duration() - sequence_.suspended().overlap(part) <= longest;
    };
    const Interval before{limits_.start, loop.steps.each.front().start};
    const Interval after{loop.steps.each.back().end, limits_.end};
    TimeSet ends;
    // A cut in mid-step moves every boundary, and so leaves part of a step at a foreign trace's
    // start.
    const bool is_shifted = chunk_.opens == Boundary::program && !graph_.trace.covers_start &&
                            chunk_.closes == Boundary::cut;
    if ((is_shifted ? Boundary::cut : chunk_.opens) == wanted && is_short(before))
      ends.append(before);
    if (chunk_.closes == wanted && is_short(after)) ends.append(after);
    return ends;
  }

  // A few quick repeats, such as filling three buffers, are no steady state.
  bool is_too_brief(const Loop& loop) const {
    constexpr Index kFewestQuickSteps = 8;
    constexpr Nanos kShortestSteadyState = 20 * kMillisecond;
    if (loop.kind == PhaseKind::prefill || loop.steps.from_markers) return false;
    // Whoever made a foreign trace may have kept it short.
    return loop.steps.count() < (graph_.trace.covers_start ? kFewestQuickSteps : kFewestSteps) &&
           time_of(loop.steps).total() < kShortestSteadyState;
  }

  void add_loop(Loop& loop) {
    time_steps(waits_, loop);
    // A step that starts just as a capture window opens has lost its beginning.
    if (chunk_.opens == Boundary::capture && loop.steps.count() > 1 &&
        loop.steps.each.front().start == limits_.start) {
      loop.steps.each.erase(loop.steps.each.begin());
      loop.launches.erase(loop.launches.begin());
    }
    // The run's first step holds its start-up, and a later loop's holds its first launches.
    const bool starts_cold = graph_.trace.covers_start && chunk_.opens == Boundary::program &&
                             sequence_.over(loop.launches.front()).new_kernels > 0;
    const Nanos first_start = loop.steps.each.front().start;
    const std::vector<RareStep> rare = set_rare_steps_aside(sequence_, tasks_, starts_cold, loop);
    if (is_too_brief(loop)) return;
    Steps typical = loop.steps;
    labelled_ = labelled_.plus(set_labelled_steps_aside(graph_.trace, typical));
    Phase* phase = take(loop.kind, time_of(typical).plus(ragged_ends(loop, Boundary::cut)));
    if (phase == nullptr) return;
    has_loop_ = true;
    phase->window.steps = std::move(typical);
    rare_.insert(rare_.end(), rare.begin(), rare.end());
    first_step_ = std::min(first_step_, first_start);
    first_typical_step_ = std::min(first_typical_step_, loop.steps.each.front().start);
    last_step_end_ = std::max(last_step_end_, loop.steps.each.back().end);
    unseen_ = unseen_.plus(ragged_ends(loop, Boundary::capture))
                  .plus(ragged_ends(loop, Boundary::tracing));
    if (loop.backlog.duration() > 0) {
      run_.events.push_back({EventKind::backlog, 1, static_cast<double>(loop.backlog.duration()),
                             loop.backlog.start});
    }
  }

  Nanos end_before_shutdown() const {
    return chunk_.closes == Boundary::program ? std::max(last_step_end_, end_of_work(graph_))
                                              : limits_.end;
  }

  void divide_around_loops() {
    rest_ = rest_.minus(unseen_);
    take(PhaseKind::labelling, labelled_);
    const Nanos end = end_before_shutdown();
    // Until the first kernel, the first step cannot be told from the start-up before it.
    const bool has_start =
        graph_.trace.covers_start && sequence_.before(sequence_.size()).kernels > 0;
    const Nanos start = has_start ? std::max(first_step_, sequence_.kernel(0).start) : first_step_;
    std::ranges::sort(rare_, {}, &RareStep::start);
    std::ranges::move(find_events(graph_, tasks_, rest_, rare_, {start, end}),
                      std::back_inserter(run_.events));

    take(PhaseKind::compiling, tasks_.time_in(HostTask::compiling));
    take(PhaseKind::checkpoint, tasks_.time_in(HostTask::checkpoint));
    if (chunk_.opens == Boundary::program)
      take(PhaseKind::start_up, Interval{limits_.start, first_typical_step_});
    take(PhaseKind::shutdown, Interval{end, limits_.end});
    take(PhaseKind::other, TimeSet(rest_));
  }

  void add_whole(const Window& window) {
    Interval work = window.hull();
    StartUp startup = window.startup;
    if (chunk_.opens == Boundary::cut) {
      work.start = limits_.start;
      startup.until = 0;
    }
    if (chunk_.closes != Boundary::program) work.end = limits_.end;
    // With no typical step to compare with, only the tasks that the stacks name are events.
    const Interval after_start_up{std::clamp(startup.until, work.start, work.end), work.end};
    run_.events = find_events(graph_, tasks_, limits_, {{work, work.duration()}}, after_start_up);
    if (Phase* phase = take(PhaseKind::no_loop, work)) phase->window.startup = startup;
    take(PhaseKind::start_up, Interval{limits_.start, work.start});
    take(PhaseKind::shutdown, TimeSet(rest_));
  }

  const LaunchSequence& sequence_;
  const DependencyGraph& graph_;
  const HostTasks& tasks_;
  const Chunk& chunk_;
  Interval limits_;
  TimeSet rest_;  // that no phase has yet
  TimeSet waits_, unseen_, labelled_;
  RunPhases run_;
  std::vector<RareStep> rare_;
  bool has_loop_ = false;
  Nanos first_step_ = limits_.end;
  Nanos first_typical_step_ = limits_.end;
  Nanos last_step_end_ = limits_.start;
};

}  // namespace

RunPhases divide_run(const LaunchSequence& sequence, const HostTasks& tasks, const Chunk& chunk) {
  return RunDivider(sequence, tasks, chunk).divide();
}

RunPhases keep_whole(const LaunchSequence& sequence, const HostTasks& tasks) {
  Phase whole{PhaseKind::no_loop, {sequence.limits()}};
  std::vector<Loop> loops = find_loops(sequence, tasks.time_in(HostTask::compiling));
  name_loops(sequence, loops);
  for (Loop& loop : loops) {
    // Steps that cover only part of a window would make "each step" mislead.
    if (time_of(loop.steps).total() * 10 < whole.window.total() * 7) continue;
    time_steps({}, loop);
    whole.kind = loop.kind;
    whole.window.steps = std::move(loop.steps);
  }
  return {{std::move(whole)}};
}

}  // namespace gpuwhy
