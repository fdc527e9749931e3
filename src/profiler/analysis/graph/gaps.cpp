#include "profiler/analysis/graph/gaps.hpp"

#include <map>

#include "base/strings.hpp"
#include "profiler/analysis/classify/frame_roles.hpp"
#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

constexpr Nanos kAlwaysDispatch = 60 * kMicrosecond;
constexpr Nanos kUsualDispatch = 10 * kMicrosecond;
constexpr int kFewestLaunchesInGraph = 4;
constexpr std::int64_t kScalarBytes = 8;

std::vector<Nanos> gaps_before_launches(const Schedule& schedule, const HostTimeline& timeline) {
  std::vector<Nanos> gaps;
  for (const Index index : timeline.actions) {
    const Action& action = schedule.actions[index];
    if (action.issued_count > 0) gaps.push_back(action.gap.total());
  }
  return gaps;
}

// The ranges whose names give their cause, such as "load batch", by thread and not overlapping.
using NamedRanges = std::map<std::pair<Cause, Index>, std::vector<Interval>>;

NamedRanges named_ranges(const Trace& trace) {
  struct Role {
    Cause cause = Cause::host;
    bool for_all_threads = false;  // it runs on a worker of the framework, which the others await
  };
  std::map<Index, Role> roles;
  NamedRanges ranges;
  for (const Range& range : trace.ranges) {
    const auto [entry, added] = roles.try_emplace(range.name);
    Role& role = entry->second;
    if (added) {
      const std::string& name = trace.names[range.name];
      role.for_all_threads = starts_with_any(name, {"IteratorGetNext", "gloo:"});
      if (name.starts_with("IteratorGetNext") || is_named_as_input(name)) role.cause = Cause::input;
      if (is_named_as_collective(name)) role.cause = Cause::collective;
    }
    if (role.cause == Cause::host) continue;
    auto& list = ranges[{role.cause, role.for_all_threads ? kNone : range.thread}];
    if (list.empty() || list.back().end <= range.start) {
      list.push_back(range);
    } else {
      list.back().end = std::max(list.back().end, range.end);
    }
  }
  return ranges;
}

Nanos time_within(const std::vector<Interval>& ranges, const Interval& when) {
  Nanos total = 0;
  for (auto range = std::ranges::upper_bound(ranges, when.start, {}, &Interval::end);
       range != ranges.end() && range->start < when.end; ++range) {
    total += range->overlap(when);
  }
  return total;
}

class GapExplainer {
 public:
  GapExplainer(const Trace& trace, const Stacks& stacks)
      : trace_(trace), stacks_(stacks), ranges_(named_ranges(trace)) {}

  // The share of the gap before `action` that went on `cause`.
  double share_of_gap(const Action& action, Cause cause) {
    const Interval when{action.start - action.gap.total(), action.start};
    double matching = 0;
    double seen = 0;
    stacks_.during(action.thread, when, [&](const Sample& sample, Nanos weight) {
      seen += static_cast<double>(weight);
      if (stacks_.cause_of(sample) == cause) matching += static_cast<double>(weight);
    });
    const auto length = static_cast<double>(when.duration());
    const Nanos in_ranges = std::max(time_within(ranges_[{cause, action.thread}], when),
                                     time_within(ranges_[{cause, kNone}], when));
    const double named = share(static_cast<double>(in_ranges), length);
    if (!trace_.stacks_are_sampled) return std::max(named, share(matching, length));
    // A gap too short to be sampled is taken to be like the last one before the same call.
    double& latest =
        latest_[{cause, action.call != kNone ? trace_.calls[action.call].name : kNone}];
    if (seen > 0) latest = matching / seen;
    return std::max(named, latest);
  }

 private:
  const Trace& trace_;
  const Stacks& stacks_;
  NamedRanges ranges_;
  std::map<std::pair<Cause, Index>, double> latest_;
};

bool fits_in_graph(const Trace& trace, const Schedule& schedule, const Action& action) {
  if (action.kind == CallKind::copy) {
    return std::ranges::none_of(schedule.activities_of(action), [&](Index activity) {
      const GpuActivity& copy = trace.activities[activity];
      // Compiling the step makes a scalar's upload an argument.
      return copy.is_transfer() &&
             (copy.kind == ActivityKind::to_host || copy.size > kScalarBytes || copy.size == 0);
    });
  }
  return action.kind == CallKind::launch || action.kind == CallKind::record_event ||
         action.kind == CallKind::stream_wait_event;
}

// The first action of a run stays as it is, standing for the graph's own launch.
void mark_graphable(const Trace& trace, const HostTimeline& timeline, Schedule& schedule) {
  std::vector<Index> run;
  int launches = 0;
  const auto end_run = [&] {
    for (std::size_t i = 1; launches >= kFewestLaunchesInGraph && i < run.size(); ++i) {
      schedule.actions[run[i]].graphable = true;
    }
    run.clear();
    launches = 0;
  };
  for (const Index index : timeline.actions) {
    const Action& action = schedule.actions[index];
    const bool fits = fits_in_graph(trace, schedule, action);
    if (!fits || action.gap.total() > kLongestDispatch) end_run();
    if (!fits) continue;
    run.push_back(index);
    launches += action.issued_count;
  }
  end_run();
}

}  // namespace

DispatchCost dispatch_cost(std::vector<Nanos> gaps_before_launches) {
  std::erase_if(gaps_before_launches, [](Nanos gap) { return gap < 0 || gap > kLongestDispatch; });
  const Nanos typical = median(gaps_before_launches, kUsualDispatch);
  // No framework needs this long for most activities.
  if (typical > 2 * kAlwaysDispatch) return {kUsualDispatch, kAlwaysDispatch};
  return {typical, std::clamp(20 * typical, kAlwaysDispatch, kLongestDispatch)};
}

void explain_gaps(const Trace& trace, const Stacks& stacks, Schedule& schedule) {
  GapExplainer explainer(trace, stacks);
  for (const HostTimeline& timeline : schedule.timelines) {
    Nanos previous_end = 0;
    for (const Index index : timeline.actions) {
      Action& action = schedule.actions[index];
      action.gap = {.dispatch = action.start - previous_end};
      previous_end = action.end;
    }
    const DispatchCost cost = dispatch_cost(gaps_before_launches(schedule, timeline));
    for (const Index index : timeline.actions) {
      Action& action = schedule.actions[index];
      if (action.gap.total() <= cost.limit) continue;
      const Nanos own_work = action.gap.total() - cost.typical;
      const auto part = [&](Cause cause, Nanos most) {
        return std::min(most, scaled(own_work, explainer.share_of_gap(action, cause)));
      };
      const Nanos input = part(Cause::input, own_work);
      const Nanos collective = part(Cause::collective, own_work - input);
      action.gap = {cost.typical, input, own_work - input - collective, collective};
    }
    mark_graphable(trace, timeline, schedule);
  }
}

}  // namespace gpuwhy
