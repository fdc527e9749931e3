#include "profiler/analysis/simulate/replay.hpp"

#include <map>

#include "base/strings.hpp"
#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

constexpr Nanos kAsyncCall = 5 * kMicrosecond;
// A longer lag between activities is a wait for something outside the trace, which a graph keeps.
constexpr Nanos kLongestNodeLag = 20 * kMicrosecond;

// How fast the main host timeline has lately gone, against the recording.
class Pace {
 public:
  void advance(Nanos recorded, Nanos replayed) {
    constexpr double kMemory = 0.995;
    recorded_sum_ = kMemory * recorded_sum_ + static_cast<double>(recorded - recorded_);
    replayed_sum_ = kMemory * replayed_sum_ + static_cast<double>(replayed - replayed_);
    recorded_ = recorded;
    replayed_ = replayed;
  }

  Nanos translate(Nanos recorded) const {
    const double pace = recorded_sum_ > 0 ? std::max(0.0, replayed_sum_ / recorded_sum_) : 1;
    return replayed_ + scaled(recorded - recorded_, pace);
  }

 private:
  Nanos recorded_ = 0, replayed_ = 0;
  double recorded_sum_ = 0, replayed_sum_ = 0;
};

// The point of `after` that matches `time` in `before`.
Nanos carry_over(Nanos time, const Interval& before, const Interval& after) {
  if (time >= before.end) return after.end;
  if (before.duration() == after.duration()) return after.start + (time - before.start);
  return after.start + scaled(after.duration(), share(static_cast<double>(time - before.start),
                                                      static_cast<double>(before.duration())));
}

class Replayer {
 public:
  // Flattened: a large report spends a fifth of its time in this loop's small functions.
  [[gnu::flatten]] Replayer(const DependencyGraph& graph, const Scenario& scenario,
                            const StartUp& startup)
      : graph_(graph), scenario_(scenario), activities_(graph.trace.activities.size()) {
    const Schedule& schedule = graph.schedule;
    actions_.reserve(schedule.actions.size());
    std::vector<Nanos> timeline_clock(schedule.timelines.size());
    Pace pace;
    for (Index index = 0; index < size_of(schedule.actions); ++index) {
      const Action& action = schedule.actions[index];
      const HostTimeline& timeline = schedule.timelines[action.timeline];
      Nanos& clock = timeline_clock[action.timeline];
      const bool starts_up =
          action.start <= (startup.processes > 0 ? timeline.first_launch : startup.until);
      const Role role = role_of(index);
      Nanos start = clock + (starts_up ? action.gap.total() - skipped_before(action)
                                       : gap_before(action, role));
      const bool resumes = timeline.actions.front() == index ||
                           (timeline.follows && action.gap.total() > action.gap.dispatch);
      if (startup.processes > 0) {
        // A process starts when the one before it is done, and so does the closing action.
        if (index > 0 && (starts_up || action.call == kNone))
          start = actions_.back().end + (action.start - schedule.actions[index - 1].end);
      } else if (action.timeline == 0) {
        if (schedule.timelines.size() > 1) pace.advance(action.start, start);
      } else if (resumes) {
        start = std::max(clock, pace.translate(action.start));
      }
      for (const Index activity : schedule.activities_of(action)) run(activity, role, start);
      clock = end_of(action, role, graph.needs.actions[index], start);
      actions_.push_back({start, clock});
    }
  }

  // How long the replay takes over what the recording did in `window`.
  Nanos time_for(const TimeSet& window) {
    Nanos total = 0;
    for (const Interval& part : window.parts()) {
      const Nanos start = reaches(part.start);
      total += reaches(part.end) - start;
    }
    return total;
  }

 private:
  // What the scenario makes of an action.
  struct Role {
    bool is_host_work = false;
    bool in_cuda_graph = false;
    bool is_skipped = false;
    bool vanishes = false;
  };

  // When the replay gets as far as the recording was at `time`, which must not go back.
  Nanos reaches(Nanos time) {
    const auto& recorded = graph_.trace.activities;
    const auto has_ended = [&](std::size_t i) {
      if (recorded[i].end < time) ended_by_ = std::max(ended_by_, activities_[i].end);
      return recorded[i].end < time;
    };
    std::erase_if(running_, has_ended);
    for (; started_ < recorded.size() && recorded[started_].start < time; ++started_) {
      if (!recorded[started_].is_page_fault() && !has_ended(started_)) running_.push_back(started_);
    }
    Nanos reached = ended_by_;
    for (const std::size_t i : running_)
      reached = std::max(reached, carry_over(time, recorded[i], activities_[i]));
    // The host may be far ahead of a busy GPU, so only the GPU's progress counts.
    if (!running_.empty()) return reached;
    for (const HostTimeline& timeline : graph_.schedule.timelines) {
      if (!timeline.follows) reached = std::max(reached, timeline_reaches(timeline, time));
    }
    return reached;
  }

  Nanos timeline_reaches(const HostTimeline& timeline, Nanos time) const {
    const auto& recorded = graph_.schedule.actions;
    const auto next = std::ranges::upper_bound(
        timeline.actions, time, {}, [&](Index action) { return recorded[action].start; });
    Interval gap;
    Interval replayed_gap;
    if (next != timeline.actions.begin()) {
      const Index last = *std::prev(next);
      if (time < recorded[last].end || next == timeline.actions.end()) {
        return carry_over(time, recorded[last], actions_[last]);
      }
      gap.start = recorded[last].end;
      replayed_gap.start = actions_[last].end;
    } else if (&timeline != graph_.schedule.timelines.data()) {
      return 0;
    }
    gap.end = recorded[*next].start;
    replayed_gap.end = actions_[*next].start;
    return carry_over(time, gap, replayed_gap);
  }

  Nanos dispatch_time(Nanos dispatch) const {
    if (dispatch <= 0) return dispatch;
    dispatch = scaled(dispatch, scenario_.dispatch_factor);
    if (!scenario_.without_profiler) return dispatch;
    const ProfilerCost cost = scenario_.measured_cost.value_or(graph_.trace.profiler_cost);
    return dispatch - std::min(scaled(dispatch, cost.share), cost.limit / 2);
  }

  bool gets_pinned(const GpuActivity& copy) const {
    return scenario_.pinned_rate && copy.host_memory == HostMemory::pageable &&
           copy.size > kSmallCopyBytes;
  }

  bool gets_overlapped(const GpuActivity& copy) const {
    return scenario_.overlapped_copies && copy.is_transfer() &&
           !DependencyGraph::is_scalar_read(copy);
  }

  bool is_skipped(const Action& action) const {
    return !scenario_.skipped.empty() && scenario_.skipped.holds(action.start) &&
           scenario_.skipped.overlap(action) == action.duration();
  }

  Role role_of(Index index) const {
    const Action& action = graph_.schedule.actions[index];
    Role role{graph_.is_host_work(index)};
    role.in_cuda_graph = scenario_.graph_node_lag && action.graphable && !role.is_host_work;
    role.is_skipped = is_skipped(action);
    role.vanishes = role.in_cuda_graph || role.is_skipped ||
                    (action.kind != CallKind::launch && is_done_away_with(action));
    return role;
  }

  bool is_done_away_with(const Action& action) const {
    if (is_memory_call(action.kind)) return scenario_.without_allocations;
    if (is_wait(action.kind)) return scenario_.without_waits;
    const GpuActivity* copy = graph_.transfer_of(action);
    return copy != nullptr &&
           (gets_overlapped(*copy) || (scenario_.is_dropped && scenario_.is_dropped(*copy)) ||
            (scenario_.without_waits && DependencyGraph::is_scalar_read(*copy)));
  }

  Nanos skipped_before(const Action& action) const {
    return scenario_.skipped.empty()
               ? 0
               : scenario_.skipped.overlap({action.start - action.gap.total(), action.start});
  }

  Nanos gap_before(const Action& action, Role role) const {
    if (role.in_cuda_graph) return std::min<Nanos>(0, action.gap.dispatch);
    const Nanos dispatch =
        role.vanishes && action.gap.dispatch > 0 ? 0 : dispatch_time(action.gap.dispatch);
    if ((action.gap.input | action.gap.collective | action.gap.host) == 0) return dispatch;
    return dispatch + scaled(action.gap.input, scenario_.input_factor) +
           scaled(action.gap.collective, scenario_.collective_factor) +
           scaled(std::max<Nanos>(0, action.gap.host - skipped_before(action)),
                  scenario_.host_factor);
  }

  // A kernel whose launch loads its module is the program's own, and runs on after the skipped
  // time.
  bool is_trial(const GpuActivity& kernel) const { return scenario_.skipped.holds(kernel.end); }

  Nanos duration_of(const GpuActivity& activity, Role role) const {
    if (activity.is_transfer() ? role.vanishes : role.is_skipped && is_trial(activity)) return 0;
    if (gets_pinned(activity)) {
      return std::min(activity.duration(), scaled(activity.size, 1 / *scenario_.pinned_rate));
    }
    const auto& factor = scenario_.activity_factor;
    return factor ? scaled(activity.duration(), factor(activity)) : activity.duration();
  }

  // A negative lag is an overlap, which shrinks with the activity that it overlaps.
  Nanos ready_after(const Edge& edge, Nanos lag) const {
    const Interval& replayed = activities_[edge.activity];
    if (lag >= 0) return replayed.end + lag;
    const Interval& recorded = graph_.trace.activities[edge.activity];
    const Nanos time = recorded.end + lag;
    return time >= recorded.start ? carry_over(time, recorded, replayed)
                                  : replayed.start - (recorded.start - time);
  }

  void run(Index index, Role role, Nanos launched) {
    const GpuActivity& activity = graph_.trace.activities[index];
    const ActivityNeeds& needs = graph_.needs.activities[index];
    const bool gone = role.vanishes;
    Nanos lag = role.is_host_work ? scaled(needs.launch_lag, scenario_.host_factor)
                                  : dispatch_time(needs.launch_lag);
    if (gone || gets_pinned(activity)) lag = std::min(lag, gone ? 0 : kAsyncCall);
    Nanos start = launched + lag;
    for (const Edge& edge : graph_.needs.edges_in(needs.edges)) {
      const bool tightened = gone && (activity.is_transfer() || edge.lag < kLongestNodeLag);
      start = std::max(
          start,
          ready_after(edge, tightened ? std::min(edge.lag, scenario_.graph_node_lag.value_or(0))
                                      : edge.lag));
    }
    const Nanos duration = duration_of(activity, role);
    // Copies that no longer block the host still take turns on the link, in each direction.
    if (gets_pinned(activity) && !gone) {
      Nanos& free = link_free_[{activity.device, activity.kind}];
      start = std::max(start, free);
      free = start + duration;
    }
    activities_[index] = {start, start + duration};
  }

  // Such a copy blocks only because its memory is pageable.
  bool is_asynchronous(const Action& action) const {
    return action.call != kNone &&
           contains(graph_.trace.names[graph_.trace.calls[action.call].name], "Async");
  }

  Nanos end_of(const Action& action, Role role, const ActionNeeds& needs, Nanos start) const {
    if (role.vanishes) return start;
    const GpuActivity* copy = graph_.transfer_of(action);
    if (copy != nullptr && gets_pinned(*copy) &&
        (copy->kind == ActivityKind::to_device || is_asynchronous(action))) {
      return start + std::min(needs.own_time, kAsyncCall);
    }
    Nanos end = start + (role.is_host_work ? scaled(needs.own_time, scenario_.host_factor)
                                           : dispatch_time(needs.own_time));
    for (const Edge& edge : graph_.needs.edges_in(needs.edges)) {
      end = std::max(end, ready_after(edge, edge.lag));
    }
    return end;
  }

  const DependencyGraph& graph_;
  const Scenario& scenario_;
  std::vector<Interval> activities_;
  std::vector<Interval> actions_;
  std::map<std::pair<Index, ActivityKind>, Nanos> link_free_;

  // How far `reaches` has got.
  std::size_t started_ = 0;
  std::vector<std::size_t> running_;
  Nanos ended_by_ = 0;
};

// The replay knows no limit to what one GPU can run at once. So kernels that took turns in the
// recording are held to the sum of their times, whatever their streams.
Nanos time_on_busiest_gpu(const DependencyGraph& graph, const Scenario& scenario,
                          const TimeSet& window) {
  std::vector<Nanos> busy_until(graph.trace.devices.size());
  std::vector<Nanos> busy(graph.trace.devices.size());
  const Nanos end = window.hull().end;
  for (const GpuActivity& activity : graph.trace.activities) {
    if (activity.start >= end) break;
    if (!activity.is_kernel() || graph.kernel_kinds.of(activity) == KernelKind::collective)
      continue;
    if (!scenario.skipped.empty() && scenario.skipped.holds(activity.end)) continue;
    const Nanos alone =
        window.overlap({std::max(activity.start, busy_until[activity.device]), activity.end});
    busy[activity.device] += scenario.activity_factor && alone > 0
                                 ? scaled(alone, scenario.activity_factor(activity))
                                 : alone;
    busy_until[activity.device] = std::max(busy_until[activity.device], activity.end);
  }
  return *std::ranges::max_element(busy);
}

// Copies that overlap the kernels still share the link with each other.
Nanos time_on_busiest_link(const Trace& trace, const Scenario& scenario, const TimeSet& window) {
  std::map<std::pair<Index, ActivityKind>, Nanos> links;
  Nanos busiest = 0;
  for (const GpuActivity& copy : trace.activities) {
    if (!copy.is_transfer() || copy.size <= kSmallCopyBytes ||
        (scenario.is_dropped && scenario.is_dropped(copy)))
      continue;
    Nanos time = window.overlap(copy);
    if (scenario.pinned_rate) time = std::min(time, scaled(copy.size, 1 / *scenario.pinned_rate));
    busiest = std::max(busiest, links[{copy.device, copy.kind}] += time);
  }
  return busiest;
}

}  // namespace

Scenario combined(Scenario first, const Scenario& second) {
  if (first.activity_factor && second.activity_factor) {
    first.activity_factor = [a = first.activity_factor, b = second.activity_factor](
                                const GpuActivity& activity) { return a(activity) * b(activity); };
  } else if (second.activity_factor) {
    first.activity_factor = second.activity_factor;
  }
  for (const auto factor : {&Scenario::host_factor, &Scenario::input_factor,
                            &Scenario::dispatch_factor, &Scenario::collective_factor})
    first.*factor = std::min(first.*factor, second.*factor);
  for (const auto flag : {&Scenario::without_waits, &Scenario::without_allocations,
                          &Scenario::without_profiler, &Scenario::overlapped_copies})
    first.*flag = first.*flag || second.*flag;
  first.skipped = first.skipped.plus(second.skipped);
  if (second.is_dropped) first.is_dropped = second.is_dropped;
  if (second.graph_node_lag) first.graph_node_lag = second.graph_node_lag;
  if (second.pinned_rate) first.pinned_rate = second.pinned_rate;
  return first;
}

Nanos replay(const DependencyGraph& graph, const Scenario& scenario, const TimeSet& window,
             const StartUp& startup, double own_share) {
  Replayer replayer(graph, scenario, startup);
  const Nanos least =
      scenario.overlapped_copies ? time_on_busiest_link(graph.trace, scenario, window) : 0;
  // On one stream of its own, the replay already has the kernels take turns.
  const Nanos busy = graph.trace.stream_count() > 1 || own_share < 1
                         ? time_on_busiest_gpu(graph, scenario, window)
                         : 0;
  return std::max({replayer.time_for(window), least, scaled(busy, 1 / own_share), Nanos{1}});
}

}  // namespace gpuwhy
