#include "trace/builder.hpp"

#include <algorithm>
#include <limits>

#include "base/text.hpp"

namespace gpuwhy {
namespace {

// An event this far from the rest has a broken timestamp.
constexpr Nanos kLongestReach = 30LL * 24 * 3600 * kSecond;
constexpr Nanos kLatestTime = std::numeric_limits<Nanos>::max() / 4;

template <class Key>
Index intern(std::map<Key, Index>& ids, const Key& key) {
  return ids.try_emplace(key, static_cast<Index>(ids.size())).first->second;
}

// An enclosing event sorts before those inside it.
bool earlier(const Interval& a, const Interval& b) {
  return a.start != b.start ? a.start < b.start : a.end > b.end;
}

template <class Event>
void sort_correlated(std::vector<std::pair<Event, Correlation>>& events) {
  std::ranges::stable_sort(events, earlier, &std::pair<Event, Correlation>::first);
}

template <class Visit>
void for_each_interval(Trace& trace, Visit visit) {
  for (Interval& event : trace.operations) visit(event);
  for (Interval& event : trace.calls) visit(event);
  for (Interval& event : trace.ranges) visit(event);
  for (Interval& event : trace.samples) visit(event);
}

void shift_times(Trace& trace, Nanos origin) {
  const auto shift = [&](Interval& event) { event = {event.start - origin, event.end - origin}; };
  for_each_interval(trace, shift);
  shift(trace.span);
  const auto shift_points = [&](auto& points) {
    for (auto& point : points) point.time = make_interval(point.time, 0).start - origin;
    std::ranges::stable_sort(points, {}, [](const auto& point) { return point.time; });
  };
  shift_points(trace.memory);
  shift_points(trace.cpu);
  for (Device& device : trace.devices) shift_points(device.readings);
}

}  // namespace

Interval make_interval(Nanos start, Nanos duration) {
  start = std::clamp(start, -kLatestTime, kLatestTime);
  return {start, start + std::clamp<Nanos>(duration, 0, kLatestTime)};
}

Index TraceBuilder::name(std::string_view text) {
  if (const auto known = names_.find(text); known != names_.end()) return known->second;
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
  return intern(streams_, {process, device, id});
}

Index TraceBuilder::frame(const Frame& frame) {
  const Index index = intern(frames_, {frame.parent, frame.function, frame.file, frame.line});
  if (index == size_of(trace_.frames)) trace_.frames.push_back(frame);
  return index;
}

void TraceBuilder::add(const Operation& operation, Correlation correlation) {
  operations_.emplace_back(operation, correlation);
}

void TraceBuilder::add(Call call, Correlation correlation) {
  call_kinds_.resize(trace_.names.size());
  auto& kind = call_kinds_[call.name];
  if (!kind) kind = classify_call(trace_.names[call.name]);
  call.kind = *kind;
  calls_.emplace_back(call, correlation);
}

void TraceBuilder::add(const MemoryChange& change, Correlation correlation) {
  memory_.emplace_back(change, correlation);
}

void TraceBuilder::drop_impossible_times() {
  const Nanos middle = !operations_.empty()      ? operations_[operations_.size() / 2].first.start
                       : !calls_.empty()         ? calls_[calls_.size() / 2].first.start
                       : !trace_.ranges.empty()  ? trace_.ranges[trace_.ranges.size() / 2].start
                       : !trace_.samples.empty() ? trace_.samples[trace_.samples.size() / 2].start
                                                 : 0;
  const auto impossible = [&](const Interval& event) {
    return event.start < middle - kLongestReach || event.end > middle + kLongestReach;
  };
  const auto impossible_first = [&](const auto& event) { return impossible(event.first); };
  const std::size_t dropped =
      std::erase_if(operations_, impossible_first) + std::erase_if(calls_, impossible_first) +
      std::erase_if(trace_.ranges, impossible) + std::erase_if(trace_.samples, impossible);
  if (dropped > 0) {
    warn("Left out " + count_of(static_cast<std::int64_t>(dropped), "event") +
         " more than 30 days from the rest.");
  }
}

// A call made inside another, such as the runtime's into the driver, becomes part of it.
void TraceBuilder::place_calls() {
  std::vector<Index> latest(trace_.threads.size(), kNone);
  for (auto& [call, correlation] : calls_) {
    Index& last = latest[call.thread];
    Call* outer = last != kNone ? &trace_.calls[last] : nullptr;
    if (outer != nullptr && call.start < outer->end && call.end <= outer->end) {
      if (outer->kind == CallKind::other) outer->kind = call.kind;
    } else {
      if (outer != nullptr) outer->end = std::min(outer->end, call.start);
      last = size_of(trace_.calls);
      trace_.calls.push_back(call);
    }
    if (correlation.id != 0) call_index_.emplace_back(correlation, last);
  }
  calls_ = {};
  std::ranges::sort(call_index_);
}

Index TraceBuilder::find_call(Correlation correlation) const {
  const auto found = std::ranges::lower_bound(call_index_, std::pair{correlation, kNone});
  return found != call_index_.end() && found->first == correlation ? found->second : kNone;
}

void TraceBuilder::link_targets() {
  // Event handles are reused, so a wait means the latest record before it.
  std::ranges::stable_sort(targets_, {}, &Target::call);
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

Trace TraceBuilder::finish(std::optional<Nanos> start, std::optional<Nanos> end,
                           std::optional<Nanos> zero) {
  sort_correlated(operations_);
  sort_correlated(calls_);
  std::ranges::stable_sort(trace_.ranges, earlier);
  std::ranges::stable_sort(trace_.samples, earlier);
  drop_impossible_times();
  place_calls();
  link_targets();
  trace_.operations.reserve(operations_.size());
  for (auto& [operation, correlation] : operations_) {
    operation.call = find_call(correlation);
    trace_.operations.push_back(operation);
  }
  operations_ = {};
  for (auto& [change, correlation] : memory_) {
    change.call = find_call(correlation);
    trace_.memory.push_back(change);
  }
  for (const auto& [correlation, site] : sites_) {
    if (const Index call = find_call(correlation); call != kNone) trace_.calls[call].site = site;
  }
  trace_.stream_count = static_cast<Index>(streams_.size());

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
  shift_times(trace_,
              std::min({trace_.span.start, seen.start, believable(zero) ? *zero : seen.start}));
  return std::move(trace_);
}

}  // namespace gpuwhy
