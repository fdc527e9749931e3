#include "profiler/analysis/graph/schedule.hpp"

#include <limits>
#include <numeric>

#include "profiler/analysis/graph/gaps.hpp"
#include "profiler/analysis/graph/implied_waits.hpp"

namespace gpuwhy {
namespace {

constexpr Nanos kBackToBack = 5 * kMicrosecond;
constexpr Nanos kShortestSpin = 30 * kMicrosecond;
constexpr int kFewestPolls = 3;
// Foreign traces have no results, and allocators query a few events at a time in passing.
constexpr int kFewestPollsWithoutResults = 50;

class ScheduleBuilder {
 public:
  ScheduleBuilder(const Trace& trace, const HostTimelines& timelines) : trace_(trace) {
    schedule_.timelines = timelines.all;
    schedule_.action_of_activity.assign(trace.activities.size(), kNone);
    add_calls(timelines.of_thread);
    sort();
    add_lost_launches();
    sort();
  }

  void add(const std::vector<Action>& actions) {
    schedule_.actions.insert(schedule_.actions.end(), actions.begin(), actions.end());
    sort();
  }

  Schedule& schedule() { return schedule_; }

 private:
  // Queries in a row, which are a wait if they went on until the GPU was done.
  struct Polling {
    Action wait;
    int queries = 0;
    int refusals = 0;
  };

  Index append(const Action& action) {
    schedule_.actions.push_back(action);
    return size_of(schedule_.actions) - 1;
  }

  void end_polling(Polling& polling, bool succeeded) {
    const bool waited =
        succeeded && polling.refusals > 0 &&
        (polling.queries >= kFewestPolls || polling.wait.duration() >= kShortestSpin);
    if (waited || polling.queries >= kFewestPollsWithoutResults) append(polling.wait);
    polling = {};
  }

  void add_query(const Call& call, Index index, Index timeline, Polling& polling) {
    if (polling.queries++ == 0)
      polling.wait = {call, CallKind::wait_event, index, call.thread, timeline};
    polling.wait.end = call.end;
    polling.wait.call = index;
    if (call.result == kNotReady) {
      ++polling.refusals;
    } else if (polling.refusals > 0) {
      end_polling(polling, true);
    }
  }

  void add_calls(const std::vector<Index>& timeline_of) {
    std::vector<bool> issues(trace_.calls.size());
    for (const GpuActivity& activity : trace_.activities) {
      if (activity.call != kNone) issues[activity.call] = true;
    }
    std::vector<Index> action_of_call(trace_.calls.size(), kNone);
    std::vector<Polling> polling(trace_.threads.size());
    for (Index index = 0; index < size_of(trace_.calls); ++index) {
      const Call& call = trace_.calls[index];
      const Index timeline = timeline_of[call.thread];
      const CallKind kind = issues[index] && !issues_work(call.kind) ? CallKind::launch : call.kind;
      if (timeline == kNone || (kind == CallKind::other && call.duration() < kLongestDispatch))
        continue;
      if (kind == CallKind::query) {
        add_query(call, index, timeline, polling[call.thread]);
        continue;
      }
      end_polling(polling[call.thread], false);
      action_of_call[index] = append({call, kind, index, call.thread, timeline});
    }
    for (Index index = 0; index < size_of(trace_.activities); ++index) {
      const Index call = trace_.activities[index].call;
      if (call != kNone) schedule_.action_of_activity[index] = action_of_call[call];
    }
  }

  // The host timeline's last action to start by `time`, or null.
  const Action* action_before(Index timeline, Nanos time) const {
    const auto& actions = schedule_.timelines[timeline].actions;
    const auto next = std::ranges::upper_bound(
        actions, time, {}, [&](Index action) { return schedule_.actions[action].start; });
    return next == actions.begin() ? nullptr : &schedule_.actions[*std::prev(next)];
  }

  // If an activity's launch is missing and it was queued behind another, it shares that one's
  // launch. Otherwise it gets a launch at its own start.
  void add_lost_launches() {
    auto& action_of = schedule_.action_of_activity;
    std::vector<Nanos> launched_by(trace_.activities.size());
    std::vector<Nanos> next_launch(trace_.stream_count(), std::numeric_limits<Nanos>::max());
    for (Index index = size_of(trace_.activities) - 1; index >= 0; --index) {
      Nanos& next = next_launch[trace_.activities[index].stream];
      if (action_of[index] != kNone)
        next = std::min(next, schedule_.actions[action_of[index]].start);
      launched_by[index] = next;
    }
    std::vector<Index> last_on_stream(trace_.stream_count(), kNone);
    for (Index index = 0; index < size_of(trace_.activities); ++index) {
      const GpuActivity& activity = trace_.activities[index];
      if (activity.is_page_fault() && index > 0) {
        action_of[index] = action_of[index - 1];
        continue;
      }
      const Index ahead = last_on_stream[activity.stream];
      last_on_stream[activity.stream] = index;
      if (action_of[index] != kNone) continue;
      const Index timeline = ahead != kNone ? schedule_.actions[action_of[ahead]].timeline : 0;
      const Action* before = action_before(timeline, activity.start);
      const bool queued = launched_by[index] < activity.start ||
                          (before != nullptr && before->holds(activity.start));
      if (ahead != kNone &&
          (queued || activity.start - trace_.activities[ahead].end <= kBackToBack)) {
        action_of[index] = action_of[ahead];
        continue;
      }
      const Nanos time = queued ? 0 : activity.start;
      action_of[index] = append({{time, time},
                                 CallKind::launch,
                                 kNone,
                                 before != nullptr ? before->thread : kNone,
                                 timeline});
    }
  }

  // A page fault follows an action, but is none of its work.
  bool is_issued(Index activity) const {
    return schedule_.action_of_activity[activity] != kNone &&
           !trace_.activities[activity].is_page_fault();
  }

  // Orders the actions by time and rebuilds everything that points at them.
  void sort() {
    std::vector<Index> order(schedule_.actions.size());
    std::iota(order.begin(), order.end(), 0);
    const auto when = [&](Index index) {
      return std::pair(schedule_.actions[index].start, schedule_.actions[index].end);
    };
    // Only those that were added last are out of place.
    const auto added = std::ranges::is_sorted_until(order, {}, when);
    std::ranges::stable_sort(added, order.end(), {}, when);
    std::ranges::inplace_merge(order, added, {}, when);
    std::vector<Action> sorted;
    sorted.reserve(order.size());
    std::vector<Index> place(order.size());
    for (HostTimeline& timeline : schedule_.timelines) timeline.actions.clear();
    for (const Index index : order) {
      place[index] = size_of(sorted);
      sorted.push_back(schedule_.actions[index]);
      sorted.back().issued_count = 0;
      schedule_.timelines[sorted.back().timeline].actions.push_back(place[index]);
    }
    for (Index activity = 0; activity < size_of(trace_.activities); ++activity) {
      Index& action = schedule_.action_of_activity[activity];
      if (action != kNone) action = place[action];
      if (is_issued(activity)) ++sorted[action].issued_count;
    }
    Index total = 0;
    for (Action& action : sorted) {
      action.first_issued = total;
      total += action.issued_count;
      action.issued_count = 0;
    }
    schedule_.issued.resize(total);
    for (Index activity = 0; activity < size_of(trace_.activities); ++activity) {
      if (!is_issued(activity)) continue;
      Action& action = sorted[schedule_.action_of_activity[activity]];
      schedule_.issued[action.first_issued + action.issued_count++] = activity;
    }
    schedule_.actions = std::move(sorted);
  }

  const Trace& trace_;
  Schedule schedule_;
};

void note_first_launches(const Trace& trace, Schedule& schedule) {
  std::vector<Nanos> first(trace.process_count, std::numeric_limits<Nanos>::max());
  for (Index index = 0; index < size_of(trace.activities); ++index) {
    if (!trace.activities[index].is_kernel()) continue;
    Nanos& time = first[trace.process_of(trace.activities[index])];
    time = std::min(time, schedule.actions[schedule.action_of_activity[index]].start);
  }
  for (HostTimeline& timeline : schedule.timelines) timeline.first_launch = first[timeline.process];
}

}  // namespace

Schedule build_schedule(const Classification& classes, const HostTimelines& timelines) {
  const Trace& trace = classes.trace;
  const Stacks& stacks = classes.stacks;
  ScheduleBuilder builder(trace, timelines);
  builder.add(implied_waits(trace, builder.schedule(), stacks));
  Schedule schedule = std::move(builder.schedule());
  explain_gaps(trace, stacks, schedule);
  note_first_launches(trace, schedule);
  return schedule;
}

}  // namespace gpuwhy
