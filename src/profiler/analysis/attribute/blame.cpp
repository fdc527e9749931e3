#include "profiler/analysis/attribute/blame.hpp"

#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

// Up to this, the time from a launch to its start is the cost of launching.
constexpr Nanos kLongestLatency = 50 * kMicrosecond;

// How long the host last stood waiting for the GPU. Without that wait, as much of its later work
// would have run while the GPU was busy.
struct Lead {
  Index wait = kNone;
  Nanos time = 0;
};

std::vector<Lead> leads_before_actions(const DependencyGraph& graph) {
  std::vector<Lead> leads(graph.schedule.actions.size());
  for (const HostTimeline& timeline : graph.schedule.timelines) {
    Lead lead;
    bool launched_since = true;
    for (const Index index : timeline.actions) {
      leads[index] = lead;
      const Action& action = graph.schedule.actions[index];
      const ActionNeeds& needs = graph.needs.actions[index];
      Nanos blocked = needs.blocking == Blocking::wait ? needs.blocked : 0;
      if (needs.blocking == Blocking::transfer) {
        blocked = graph.trace.activities[graph.schedule.activities_of(action).back()].start -
                  action.start;
      }
      if (blocked > kLongestLatency / 10) {
        if (launched_since) lead = {index, 0};
        lead.time += blocked;
        launched_since = false;
      }
      if (action.kind == CallKind::launch || action.kind == CallKind::graph_launch)
        launched_since = true;
    }
  }
  return leads;
}

class DeviceBlame {
 public:
  DeviceBlame(const DependencyGraph& graph, const Window& window, const std::vector<Lead>& leads,
              Index device, bool has_peers, Blame& blame)
      : graph_(graph),
        window_(window),
        leads_(leads),
        device_(device),
        has_peers_(has_peers),
        blame_(blame) {}

  // `activities` are the device's, by start.
  Breakdown sweep(const std::vector<Index>& activities) {
    const Nanos window_end = window_.end();
    Nanos now = window_.start();
    Nanos compute_until = now, collective_until = now, copy_until = now;
    Index copy = kNone;
    const auto advance = [&](Nanos until, Index next) {
      const auto take = [&](Nanos end) {
        const Interval part{now, std::clamp(end, now, std::max(now, until))};
        now = part.end;
        return part;
      };
      breakdown_[Cause::gpu] += static_cast<double>(window_.overlap(take(compute_until)));
      add({take(collective_until), Cause::collective});
      if (const Interval copying = take(copy_until); copying.duration() > 0) {
        add({copying, copy_cause(copy), device_, graph_.schedule.action_of_activity[copy]});
      }
      if (const Interval idle = take(until); window_.overlap(idle) > 0) explain_idle(idle, next);
    };
    for (const Index index : activities) {
      const GpuActivity& activity = graph_.trace.activities[index];
      advance(std::min(activity.start, window_end), index);
      if (now >= window_end) break;
      Nanos& until = activity.is_transfer()                                       ? copy_until
                     : graph_.kernel_kinds.of(activity) == KernelKind::collective ? collective_until
                                                                                  : compute_until;
      if (activity.is_transfer() && activity.end > until) copy = index;
      until = std::max(until, activity.end);
    }
    advance(window_end, kNone);
    return breakdown_;
  }

 private:
  static Cause cause_of_transfer(const GpuActivity& copy) {
    return DependencyGraph::is_scalar_read(copy) ? Cause::sync : Cause::copy;
  }
  Cause copy_cause(Index copy) const { return cause_of_transfer(graph_.trace.activities[copy]); }

  void add(Stall stall) {
    stall.device = device_;
    window_.each_within(Interval(stall), [&](const Interval& part) {
      static_cast<Interval&>(stall) = part;
      breakdown_[stall.cause] += static_cast<double>(part.duration());
      blame_.stalls.push_back(stall);
    });
  }

  // `next` is the activity that ends the idleness, if any.
  void explain_idle(Interval idle, Index next) {
    if (next != kNone)
      timeline_ = graph_.schedule.actions[graph_.schedule.action_of_activity[next]].timeline;
    const Nanos own_start =
        window_.startup.processes > 0 ? graph_.schedule.timelines[timeline_].first_launch : 0;
    const Nanos startup_end =
        std::clamp(std::max(window_.startup.until, own_start), idle.start, idle.end);
    add({{idle.start, startup_end}, Cause::startup});
    idle.start = startup_end;
    const Index launch = next != kNone ? graph_.schedule.action_of_activity[next] : kNone;
    const Nanos launched =
        next != kNone ? std::clamp(graph_.schedule.actions[launch].end, idle.start, idle.end)
                      : idle.end;
    explain_host({idle.start, launched});
    if (launched < idle.end) explain_latency({launched, idle.end}, next, launch);
  }

  void explain_latency(const Interval& when, Index next, Index launch) {
    const bool in_cuda_graph = graph_.schedule.actions[launch].kind == CallKind::graph_launch;
    if (graph_.trace.activities[next].is_transfer()) {
      add({when, copy_cause(next), device_, launch});
    } else if (when.duration() <= kLongestLatency) {
      add({when, in_cuda_graph ? Cause::gpu : Cause::launch});
    } else if (has_peers_) {
      add({when, Cause::collective});
    } else {
      add({when, Cause::gpu});
      blame_.unexplained += static_cast<double>(window_.overlap(when));
    }
  }

  void explain_host(Interval when) {
    const auto& actions = graph_.schedule.actions;
    const auto& timeline = graph_.schedule.timelines[timeline_].actions;
    auto at = std::ranges::upper_bound(timeline, when.start, {},
                                       [&](Index i) { return actions[i].start; });
    if (at != timeline.begin()) --at;
    for (; at != timeline.end() && when.duration() > 0; ++at) {
      const Action& action = actions[*at];
      const Nanos gap_end = std::clamp(action.start, when.start, when.end);
      explain_gap({when.start, gap_end}, *at);
      when.start = std::clamp(action.end, gap_end, when.end);
      add_host_time({{gap_end, when.start}, cause_in_call(*at), device_, *at});
    }
    add({when, Cause::host});
  }

  void explain_gap(const Interval& when, Index index) {
    const Action& action = graph_.schedule.actions[index];
    if (window_.overlap(when) == when.duration()) return split_gap(when, action.gap, index);
    // The rest of it is another phase's, and says nothing about these parts.
    window_.each_within(when, [&](const Interval& part) {
      split_gap(part, graph_.trace.samples.empty() ? action.gap : as_sampled(action, part), index);
    });
  }

  Gap as_sampled(const Action& action, const Interval& when) const {
    Gap gap;
    graph_.stacks.during(action.thread, when, [&](const Sample& sample, Nanos weight) {
      const Cause cause = graph_.stacks.cause_of(sample);
      (cause == Cause::input        ? gap.input
       : cause == Cause::collective ? gap.collective
                                    : gap.host) += weight;
    });
    if (gap.total() == 0)
      (when.duration() > kLongestDispatch ? gap.host : gap.dispatch) = when.duration();
    return gap;
  }

  // Only the totals of a gap's input, host work and dispatch are known, not their order. So any
  // part of the gap is split in the same proportions.
  void split_gap(const Interval& when, const Gap& gap, Index index) {
    if (when.duration() <= 0) return;
    const double part =
        share(static_cast<double>(when.duration()), static_cast<double>(gap.total()));
    const Nanos peers_end = std::min(when.start + scaled(gap.collective, part), when.end);
    const Nanos input_end = std::min(peers_end + scaled(gap.input, part), when.end);
    const Nanos host_end = std::min(input_end + scaled(gap.host, part), when.end);
    const Cause dispatch = cause_in_call(index);
    const bool own = dispatch == Cause::copy || dispatch == Cause::alloc || dispatch == Cause::sync;
    add({{when.start, peers_end}, Cause::collective, device_, index, true});
    add({{peers_end, input_end}, Cause::input, device_, index, true});
    add_host_time({{input_end, host_end}, Cause::host, device_, index, true});
    add_host_time({{host_end, when.end}, own ? dispatch : Cause::launch, device_, index, true});
  }

  Cause cause_in_call(Index index) const {
    const Action& action = graph_.schedule.actions[index];
    if (is_memory_call(action.kind)) return Cause::alloc;
    if (is_wait(action.kind)) {
      const bool for_peer = has_peers_ && graph_.needs.actions[index].blocked > kLongestLatency;
      return for_peer ? Cause::collective : Cause::sync;
    }
    if (const GpuActivity* copy = graph_.transfer_of(action)) return cause_of_transfer(*copy);
    return graph_.is_host_work(index) ? Cause::host : Cause::launch;
  }

  void add_host_time(Stall stall) {
    if (stall.duration() <= 0) return;
    if (stall.cause == Cause::host || stall.cause == Cause::launch) {
      if (leads_[stall.action].wait != lead_.wait) lead_ = leads_[stall.action];
      Stall hidden = stall;
      hidden.end = stall.start = stall.start + std::min(lead_.time, stall.duration());
      hidden.cause = Cause::sync;
      hidden.wait = lead_.wait;
      lead_.time -= hidden.duration();
      add(hidden);
    }
    add(stall);
  }

  const DependencyGraph& graph_;
  const Window& window_;
  const std::vector<Lead>& leads_;
  Index device_;
  bool has_peers_;
  Blame& blame_;
  Breakdown breakdown_;
  Index timeline_ = 0;
  Lead lead_;  // what is left of it
};

Breakdown mean_of(const std::vector<std::pair<Index, Breakdown>>& devices) {
  Breakdown mean;
  for (const auto& [device, own] : devices) mean.add(own, 1 / static_cast<double>(devices.size()));
  return mean;
}

}  // namespace

Blame assign_blame(const DependencyGraph& graph, const Window& window) {
  const Trace& trace = graph.trace;
  std::vector<std::vector<Index>> activities(trace.devices.size());
  std::vector<bool> used(trace.devices.size());
  const Interval hull = window.hull();
  for (Index index = 0; index < size_of(trace.activities); ++index) {
    const GpuActivity& activity = trace.activities[index];
    if (activity.end < hull.start || activity.is_page_fault()) continue;
    activities[activity.device].push_back(index);
    if (activity.is_kernel() && !used[activity.device])
      used[activity.device] = window.meets(activity);
  }
  // A phase with no kernel keeps the first GPU waiting.
  if (std::ranges::count(used, true) == 0) used[trace.activities.front().device] = true;
  const auto used_count = std::ranges::count(used, true);
  const std::vector<Lead> leads = leads_before_actions(graph);
  Blame blame;
  for (Index device = 0; device < size_of(trace.devices); ++device) {
    if (!used[device]) continue;
    const Breakdown own =
        DeviceBlame(graph, window, leads, device, used_count > 1, blame).sweep(activities[device]);
    blame.devices.emplace_back(device, own);
  }
  blame.mean = mean_of(blame.devices);
  return blame;
}

void reassign(const TimeSet& time, Cause cause, Blame& blame) {
  if (time.empty()) return;
  auto device = blame.devices.begin();
  for (Stall& stall : blame.stalls) {
    if (stall.cause == cause || stall.cause == Cause::startup || !time.holds(stall.start)) continue;
    while (device->first != stall.device) ++device;
    const auto length = static_cast<double>(stall.duration());
    device->second[stall.cause] -= length;
    device->second[cause] += length;
    stall.cause = cause;
    stall.wait = kNone;
  }
  blame.mean = mean_of(blame.devices);
}

std::vector<StallRow> merged_stalls(const std::vector<Stall>& stalls) {
  std::vector<StallRow> merged;
  for (const Stall& stall : stalls) {
    const bool continues = !merged.empty() && merged.back().device == stall.device &&
                           merged.back().cause == stall.cause && merged.back().end == stall.start;
    if (continues) {
      merged.back().end = stall.end;
    } else {
      merged.push_back({stall, stall.cause, stall.device});
    }
  }
  return merged;
}

}  // namespace gpuwhy
