#include "profiler/analysis/graph/dependencies.hpp"

#include <unordered_map>

namespace gpuwhy {
namespace {

constexpr Nanos kUsualCall = 5 * kMicrosecond;
constexpr Nanos kUsualLaunchLag = 8 * kMicrosecond;
constexpr Nanos kUsualQueueLag = 1 * kMicrosecond;
// The host's and the GPU's clocks agree no better than this.
constexpr Nanos kClockSlack = 10 * kMicrosecond;
// One stream starts another within this time.
constexpr Nanos kHandover = 15 * kMicrosecond;
// CUDA queues about this many launches on a stream before a launch blocks.
constexpr std::size_t kQueueDepth = 1024;
constexpr std::ptrdiff_t kShortestFullQueue = 32;
// Bounds the search where a program makes streams without end.
constexpr std::size_t kStreamsConsidered = 128;

class DependencyFinder {
 public:
  DependencyFinder(const Trace& trace, const Schedule& schedule)
      : trace_(trace),
        schedule_(schedule),
        issued_(trace.stream_count()),
        stream_waits_(trace.stream_count()),
        recent_streams_(trace.process_count),
        timeline_waits_on_unknown_(schedule.timelines.size()) {
    found_.activities.resize(trace.activities.size());
    found_.actions.reserve(schedule.actions.size());
  }

  Dependencies find() {
    for (const Action& action : schedule_.actions) {
      process_ = schedule_.timelines[action.timeline].process;
      note_event(action);
      // Before its own activities join the queue.
      std::vector<Index> awaited = queue_blockers(action);
      for (const Index activity : schedule_.activities_of(action)) add_activity(action, activity);
      found_.actions.push_back(needs_of(action, std::move(awaited)));
    }
    return std::move(found_);
  }

 private:
  Nanos end_of(Index activity) const { return trace_.activities[activity].end; }
  const Call* call_of(const Action& action) const {
    return action.call != kNone ? &trace_.calls[action.call] : nullptr;
  }
  Index tail_of(Index stream) const {
    return issued_[stream].empty() ? kNone : issued_[stream].back();
  }

  std::vector<Index>::const_iterator first_unfinished(Index stream, Nanos time) const {
    return std::ranges::upper_bound(issued_[stream], time, {},
                                    [&](Index activity) { return end_of(activity); });
  }

  // Of this process's activities so far, the last to end by `time`.
  Index last_finished(Nanos time, Index except_stream = kNone) const {
    Index last = kNone;
    for (const Index stream : recent_streams_[process_]) {
      const auto next = first_unfinished(stream, time);
      if (stream == except_stream || next == issued_[stream].begin()) continue;
      if (last == kNone || end_of(*std::prev(next)) > end_of(last)) last = *std::prev(next);
    }
    return last;
  }

  // The work that an event stands for, if the trace says.
  std::optional<Index> recorded_work(const Call* call) const {
    const auto found = call != nullptr ? events_.find(call->event_record) : events_.end();
    return found != events_.end() ? std::optional(found->second) : std::nullopt;
  }

  void note_event(const Action& action) {
    const Call* call = call_of(action);
    if (call == nullptr) return;
    if (action.kind == CallKind::record_event && call->stream != kNone) {
      events_[action.call] = tail_of(call->stream);
    } else if (action.kind == CallKind::stream_wait_event) {
      const auto work = recorded_work(call);
      if (!work || call->stream == kNone) {
        timeline_waits_on_unknown_[action.timeline] = true;
      } else if (*work != kNone) {
        stream_waits_[call->stream].push_back(*work);
      }
    }
  }

  // Keeps those of `awaited` that ended by `time`, give or take the clocks, and returns the last.
  Index settle(std::vector<Index>& awaited, Nanos time) const {
    std::erase_if(awaited, [&](Index activity) {
      return activity == kNone || end_of(activity) > time + kClockSlack;
    });
    if (awaited.empty()) return kNone;
    return *std::ranges::max_element(awaited, {}, [&](Index activity) { return end_of(activity); });
  }

  EdgeRange add_edges(const std::vector<Index>& awaited, Nanos time, Index binding, Nanos usual) {
    const EdgeRange range{size_of(found_.edges), size_of(awaited)};
    for (const Index activity : awaited) {
      const Nanos slack = time - end_of(activity);
      found_.edges.push_back({activity, activity == binding ? slack : std::min(slack, usual)});
    }
    return range;
  }

  void add_activity(const Action& action, Index index) {
    const GpuActivity& activity = trace_.activities[index];
    std::vector<Index>& awaited = stream_waits_[activity.stream];
    if (timeline_waits_on_unknown_[action.timeline]) {
      timeline_waits_on_unknown_[action.timeline] = false;
      awaited.push_back(last_finished(activity.start, activity.stream));
    }
    Index last = settle(awaited, activity.start);
    // Activities of one stream may overlap, so this edge holds whatever the times say.
    if (const Index ahead = tail_of(activity.stream); ahead != kNone) {
      awaited.push_back(ahead);
      if (last == kNone || end_of(ahead) > end_of(last)) last = ahead;
    }
    // A copy's call may last until the copy is done, so its end does not say when that was queued.
    const bool at_calls_end =
        action.kind != CallKind::copy && schedule_.activities_of(action).front() == index;
    const Nanos launched = at_calls_end ? std::min(action.end, activity.start) : action.start;
    const Nanos ready = last != kNone ? std::max(launched, end_of(last)) : launched;
    if (activity.start - ready > kHandover) {
      const Index other = last_finished(activity.start, activity.stream);
      if (other != kNone && end_of(other) > std::max(ready, activity.start - kHandover)) {
        awaited.push_back(last = other);
      }
    }
    const bool queued = last != kNone && end_of(last) > launched;
    const Nanos lag = activity.start - action.start;
    found_.activities[index] = {
        queued ? std::min(lag, kUsualLaunchLag) : lag,
        add_edges(awaited, activity.start, queued ? last : kNone, kUsualQueueLag)};
    awaited.clear();
    enqueue(activity.stream, index);
  }

  void enqueue(Index stream, Index activity) {
    issued_[stream].push_back(activity);
    auto& recent = recent_streams_[process_];
    if (!recent.empty() && recent.back() == stream) return;
    std::erase(recent, stream);
    if (recent.size() == kStreamsConsidered) recent.erase(recent.begin());
    recent.push_back(stream);
  }

  std::vector<Index> queue_blockers(const Action& action) const {
    if (action.issued_count == 0) return {};
    const Index stream = trace_.activities[schedule_.activities_of(action).front()].stream;
    const auto& queue = issued_[stream];
    const auto next = first_unfinished(stream, action.end);
    const bool full =
        queue.end() - next >= (action.kind == CallKind::graph_launch ? 1 : kShortestFullQueue);
    if (full && next != queue.begin() && action.duration() > 4 * kUsualCall &&
        end_of(*std::prev(next)) > action.start) {
      return {*std::prev(next)};
    }
    if (queue.size() >= kQueueDepth && end_of(queue[queue.size() - kQueueDepth]) <= action.start) {
      return {queue[queue.size() - kQueueDepth]};
    }
    return {};
  }

  bool returns_with_data(const Action& action) const {
    if (action.kind != CallKind::copy || action.issued_count == 0 || action.call == kNone)
      return false;
    const GpuActivity& copy = trace_.activities[schedule_.activities_of(action).back()];
    const bool asynchronous =
        trace_.names[call_of(action)->name].find("Async") != std::string::npos;
    const bool staged = copy.kind == ActivityKind::to_device && copy.size <= kSmallCopyBytes;
    return copy.is_transfer() && copy.start <= action.end + kClockSlack &&
           (!asynchronous || (copy.host_memory != HostMemory::pinned && !staged));
  }

  std::vector<Index> waited_for(const Action& action) const {
    const Call* call = call_of(action);
    if (const auto work = recorded_work(call)) return {*work};
    if (action.kind == CallKind::wait_stream && call->stream != kNone) {
      std::vector<Index> awaited = stream_waits_[call->stream];
      awaited.push_back(tail_of(call->stream));
      return awaited;
    }
    if (action.kind == CallKind::wait_event) {
      const Index last = last_finished(action.end);
      return last != kNone && end_of(last) > action.start ? std::vector{last}
                                                          : std::vector<Index>{};
    }
    // Work that ended long before cannot matter, however the replay changes things.
    std::vector<Index> tails;
    for (const Index stream : recent_streams_[process_]) {
      if (end_of(tail_of(stream)) > action.start - kSecond) tails.push_back(tail_of(stream));
    }
    return tails;
  }

  bool frees_synchronously(const Action& action) const {
    return action.kind == CallKind::release &&
           trace_.names[call_of(action)->name].find("Async") == std::string::npos;
  }

  ActionNeeds needs_of(const Action& action, std::vector<Index> awaited) {
    Blocking blocking = Blocking::queue;
    Index last = kNone;
    if (returns_with_data(action)) {
      blocking = Blocking::transfer;
      awaited = {last = schedule_.activities_of(action).back()};
    } else {
      if (is_wait(action.kind) || frees_synchronously(action)) {
        blocking = is_wait(action.kind) ? Blocking::wait : Blocking::implicit;
        awaited = waited_for(action);
      }
      last = settle(awaited, action.end);
    }
    const bool held_up = last != kNone && end_of(last) > action.start;
    if (!held_up && blocking == Blocking::queue) blocking = Blocking::none;
    // What a release does after the GPU is done is its own work, and not a lag in waking up.
    const Nanos own = !held_up ? action.duration()
                      : blocking == Blocking::implicit
                          ? std::max<Nanos>(0, action.end - end_of(last))
                          : std::min(action.duration(), kUsualCall);
    const Nanos blocked = held_up ? std::min(end_of(last), action.end) - action.start : 0;
    const Nanos usual = blocking == Blocking::implicit ? own : kUsualCall;
    return {own, blocked, blocking, add_edges(awaited, action.end, held_up ? last : kNone, usual)};
  }

  const Trace& trace_;
  const Schedule& schedule_;
  Dependencies found_;
  Index process_ = 0;
  std::vector<std::vector<Index>> issued_;        // by stream
  std::vector<std::vector<Index>> stream_waits_;  // what each stream's next activity waits for
  std::vector<std::vector<Index>> recent_streams_;
  std::vector<bool> timeline_waits_on_unknown_;
  std::unordered_map<Index, Index> events_;  // from the recording call to the activity before it
};

}  // namespace

Dependencies find_dependencies(const Trace& trace, const Schedule& schedule) {
  return DependencyFinder(trace, schedule).find();
}

}  // namespace gpuwhy
