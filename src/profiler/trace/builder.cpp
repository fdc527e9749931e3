#include "profiler/trace/builder.hpp"

#include <algorithm>
#include <limits>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "profiler/trace/inferred_work.hpp"

namespace gpuwhy {
namespace {

// An event this far from the rest has a broken timestamp.
constexpr Nanos kLongestReach = 30LL * 24 * 3600 * kSecond;
constexpr Nanos kLatestTime = std::numeric_limits<Nanos>::max() / 4;

constexpr std::size_t kMostEvents = 200'000'000;
constexpr std::size_t kMostNames = 4'000'000;

template <class Map>
Index intern(Map& ids, const typename Map::key_type& key) {
  return ids.try_emplace(key, static_cast<Index>(ids.size())).first->second;
}

// An enclosing event sorts before those inside it. The sort is in place, to spare memory, so
// `tie_break` keeps it from depending on the order in the file.
template <class Event, class TieBreak>
void sort_by_time(std::vector<Event>& events, TieBreak tie_break) {
  const auto earlier = [&](const Event& a, const Event& b) {
    if (a.start != b.start) return a.start < b.start;
    return a.end != b.end ? a.end > b.end : tie_break(a) < tie_break(b);
  };
  if (!std::ranges::is_sorted(events, earlier)) std::ranges::sort(events, earlier);
}

template <class Visit>
void for_each_interval(Trace& trace, Visit visit) {
  for (Interval& event : trace.activities) visit(event);
  for (Interval& event : trace.calls) visit(event);
  for (Interval& event : trace.ranges) visit(event);
  for (Interval& event : trace.samples) visit(event);
}

void shift_times(Trace& trace, Nanos origin) {
  const auto shift = [&](Interval& event) { event = {event.start - origin, event.end - origin}; };
  for_each_interval(trace, shift);
  shift(trace.span);
  if (trace.traced_windows) std::ranges::for_each(*trace.traced_windows, shift);
  std::ranges::for_each(trace.uncaptured, shift);
  std::ranges::for_each(trace.labelling, shift);
  std::ranges::for_each(trace.suspensions, shift);
  const auto shift_points = [&](auto& points) {
    for (auto& point : points) point.time = make_interval(point.time, 0).start - origin;
    std::ranges::stable_sort(points, {}, [](const auto& point) { return point.time; });
  };
  shift_points(trace.memory);
  shift_points(trace.cpu);
  for (TensorHistory& history : trace.tensors) {
    // Each state builds on the one before, so their order stays.
    for (TensorState& state : history.states)
      state.time = make_interval(state.time, 0).start - origin;
  }
  for (Device& device : trace.devices) shift_points(device.readings);
}

// A library's own thread has no stack of the user's, but works for the thread that waits meanwhile.
Index waiting_frame(const Trace& trace, const Call& call) {
  constexpr std::ptrdiff_t kMostThreads = 16;
  const auto next = std::ranges::upper_bound(trace.samples, call.start, {}, &Sample::start);
  for (auto sample = next; sample != trace.samples.begin() && next - sample < kMostThreads;) {
    --sample;
    if (trace.threads[sample->thread].process != trace.threads[call.thread].process) continue;
    const bool waits =
        sample->state == ThreadState::blocked && call.start < sample->end + sample->duration();
    return waits ? sample->frame : kNone;
  }
  return kNone;
}

}  // namespace

Interval make_interval(Nanos start, Nanos duration) {
  start = std::clamp(start, -kLatestTime, kLatestTime);
  return {start, start + std::clamp<Nanos>(duration, 0, kLatestTime)};
}

Index TraceBuilder::name(std::string_view text) {
  if (const auto known = names_.find(text); known != names_.end()) return known->second;
  if (names_.size() == kMostNames) {
    throw UserError(
        "it has more than 4 million different names. Take counters out of the names of your "
        "ranges, or record a part with --duration.");
  }
  trace_.names.push_back(valid_utf8(demangle(std::string(text))));
  return names_.emplace(text, size_of(trace_.names) - 1).first->second;
}

Index TraceBuilder::thread(Index process, std::int64_t id) {
  const Index index = intern(threads_, {process, id});
  if (index == size_of(trace_.threads)) trace_.threads.push_back({process, id});
  trace_.process_count = std::max(trace_.process_count, process + 1);
  return index;
}

Index TraceBuilder::stream(Index process, std::int64_t device, std::int64_t id) {
  const Index index = intern(streams_, {process, device, id});
  if (index == trace_.stream_count()) trace_.stream_processes.push_back(process);
  trace_.process_count = std::max(trace_.process_count, process + 1);
  return index;
}

Index TraceBuilder::frame(const Frame& frame) {
  const Index index = intern(frames_, {frame.parent, frame.function, frame.file, frame.line});
  if (index == size_of(trace_.frames)) trace_.frames.push_back(frame);
  return index;
}

Index TraceBuilder::scope(const Scope& scope) {
  const Index index = intern(scopes_, {scope.name, scope.inputs, scope.frame,
                                       2 * scope.xla_module + (scope.backward ? 1 : 0)});
  if (index == size_of(trace_.scopes)) trace_.scopes.push_back(scope);
  return index;
}

void TraceBuilder::check_size() const {
  if (trace_.activities.size() + trace_.calls.size() >= kMostEvents) {
    throw UserError(
        "it has more than 200 million kernels, copies and calls. Record a part, as with gpuwhy "
        "profile --duration or --sample.");
  }
}

void TraceBuilder::add(GpuActivity activity, Correlation correlation) {
  check_size();
  activity.correlation = correlation.id;
  trace_.activities.push_back(activity);
}

void TraceBuilder::add(Call call, Correlation correlation) {
  call_kinds_.resize(trace_.names.size());
  auto& kind = call_kinds_[call.name];
  if (!kind) kind = classify_call(trace_.names[call.name]);
  call.kind = *kind;
  call.correlation = correlation.id;
  check_size();
  trace_.calls.push_back(call);
}

void TraceBuilder::add(const MemoryChange& change, Correlation correlation) {
  memory_.emplace_back(change, correlation);
}

void TraceBuilder::drop_impossible_times() {
  std::optional<Nanos> middle;
  const auto offer = [&](const auto& events) {
    if (!middle && !events.empty()) middle = events[events.size() / 2].start;
  };
  offer(trace_.activities);
  offer(trace_.calls);
  offer(trace_.ranges);
  offer(trace_.samples);
  const auto impossible = [&](const Interval& event) {
    return event.start < *middle - kLongestReach || event.end > *middle + kLongestReach;
  };
  const std::size_t dropped =
      std::erase_if(trace_.activities, impossible) + std::erase_if(trace_.calls, impossible) +
      std::erase_if(trace_.ranges, impossible) + std::erase_if(trace_.samples, impossible);
  if (dropped > 0) {
    warn("Left out " + count_of(static_cast<std::int64_t>(dropped), "event") +
         " more than 30 days from the rest.");
  }
}

// A call made inside another, such as the runtime's into the driver, becomes part of it.
void TraceBuilder::place_calls() {
  std::vector<Index> latest(trace_.threads.size(), kNone);
  call_index_.reserve(trace_.calls.size());
  Index kept = 0;
  for (const Call call : trace_.calls) {
    Index& last = latest[call.thread];
    Call* outer = last != kNone ? &trace_.calls[last] : nullptr;
    if (outer != nullptr && call.start < outer->end && call.end <= outer->end) {
      if (outer->kind == CallKind::other) outer->kind = call.kind;
      if (outer->scope == kNone) outer->scope = call.scope;
    } else {
      if (outer != nullptr) outer->end = std::min(outer->end, call.start);
      last = kept++;
      trace_.calls[last] = call;
    }
    if (call.correlation != 0) {
      call_index_.push_back({{trace_.threads[call.thread].process, call.correlation}, last});
    }
  }
  trace_.calls.resize(kept);
  const auto order = [](const IndexedCall& one) {
    return std::pair(one.correlation.key(), one.call);
  };
  if (!std::ranges::is_sorted(call_index_, {}, order)) std::ranges::sort(call_index_, {}, order);
}

// Ids wrap round in a long job, so of several calls the last to start by `by` is meant.
Index TraceBuilder::find_call(Correlation correlation, Nanos by) const {
  const auto key_of = [](const auto& one) { return one.correlation.key(); };
  const std::span same(std::ranges::lower_bound(call_index_, correlation.key(), {}, key_of),
                       std::ranges::upper_bound(call_index_, correlation.key(), {}, key_of));
  if (same.empty()) return kNone;
  const auto later =
      std::ranges::upper_bound(same.begin() + 1, same.end(), by, {},
                               [&](const auto& one) { return trace_.calls[one.call].start; });
  return std::prev(later)->call;
}

void TraceBuilder::link_targets() {
  // Event handles are reused, so a wait means the latest record before it.
  std::ranges::stable_sort(targets_, {}, [](const Target& target) { return target.call.key(); });
  std::map<std::pair<Index, std::int64_t>, Index> last_record;
  for (const Target& target : targets_) {
    const Index index = find_call(target.call);
    if (index == kNone) continue;
    Call& call = trace_.calls[index];
    call.stream = target.stream;
    const std::pair event{target.call.process, target.event};
    if (target.record_correlation > 0) {
      call.event_record = find_call({target.call.process, target.record_correlation});
    } else if (target.event != 0 && call.kind == CallKind::record_event) {
      last_record[event] = index;
    } else if (target.event != 0 && last_record.contains(event)) {
      call.event_record = last_record[event];
    }
  }
}

void TraceBuilder::link_labels() {
  for (Label& label : labels_) {
    const Index index = find_call(label.call, 0);
    if (index == kNone) continue;
    Call& call = trace_.calls[index];
    if (label.scope.frame == kNone && !label.scope.backward)
      label.scope.frame = call.scope != kNone ? trace_.scopes[call.scope].frame : call.site;
    if (label.scope.frame == kNone && !label.scope.backward && trace_.stacks_are_sampled)
      label.scope.frame = waiting_frame(trace_, call);
    // A burst may begin between a forward pass and its backward one. Later steps then say more.
    const bool is_blank = label.scope.name == 0 && label.scope.xla_module == kNone;
    if (label.scope.frame == kNone && (is_blank || label.scope.backward)) continue;
    call.scope = scope(label.scope);
    call.invocation = label.invocation;
  }
}

void TraceBuilder::link_events() {
  sort_by_time(trace_.activities, [](auto& activity) {
    return std::tie(activity.correlation, activity.stream, activity.name);
  });
  sort_by_time(trace_.calls,
               [](auto& call) { return std::tie(call.correlation, call.thread, call.name); });
  sort_by_time(trace_.ranges, [](auto& range) { return std::tie(range.thread, range.name); });
  sort_by_time(trace_.samples, [](auto& sample) { return std::tie(sample.thread, sample.frame); });
  drop_impossible_times();
  place_calls();
  link_targets();
  for (GpuActivity& activity : trace_.activities) {
    activity.call = find_call({trace_.process_of(activity), activity.correlation}, activity.start);
  }
  link_prefetches(trace_);
  if (trace_.detail == Detail::light) {
    spread_over_waits(trace_);
    std::ranges::stable_sort(trace_.activities, {}, &GpuActivity::start);
  }
  for (auto& [change, correlation] : memory_) {
    change.call = find_call(correlation);
    trace_.memory.push_back(change);
  }
  for (const auto& [correlation, site] : sites_) {
    if (const Index call = find_call(correlation); call != kNone) trace_.calls[call].site = site;
  }
  link_labels();
  call_index_ = std::vector<IndexedCall>();
}

Trace TraceBuilder::finish_part() {
  link_events();
  return std::move(trace_);
}

Trace TraceBuilder::finish(std::optional<Nanos> start, std::optional<Nanos> end,
                           std::optional<Nanos> zero) {
  link_events();
  std::optional<Interval> events;
  for_each_interval(trace_, [&](const Interval& event) {
    events = events
                 ? Interval{std::min(events->start, event.start), std::max(events->end, event.end)}
                 : event;
  });
  const Nanos first = make_interval(start.value_or(0), 0).start;
  const Interval seen = events.value_or(Interval{first, first});
  const auto believable = [&](std::optional<Nanos> time) {
    return time && *time >= seen.start - kLongestReach && *time <= seen.end + kLongestReach;
  };
  trace_.span.start = believable(start) ? *start : seen.start;
  trace_.span.end = std::max(trace_.span.start, believable(end) ? *end : seen.end);
  origin_ = std::min({trace_.span.start, seen.start, believable(zero) ? *zero : seen.start});
  shift_times(trace_, origin_);
  return std::move(trace_);
}

}  // namespace gpuwhy
