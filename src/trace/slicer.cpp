#include "trace/slicer.hpp"

#include <limits>
#include <span>

namespace gpuwhy {
namespace {

template <class Event>
Nanos longest(const std::vector<Event>& events) {
  Nanos most = 0;
  for (const Event& event : events) most = std::max(most, event.duration());
  return most;
}

template <class Event>
std::span<const Event> starting_in(const std::vector<Event>& events, const Interval& when) {
  const auto first = std::ranges::lower_bound(events, when.start, {}, &Event::start);
  return {first, std::ranges::lower_bound(first, events.end(), when.end, {}, &Event::start)};
}

bool touches(const Interval& event, const Interval& when) {
  return when.holds(event.start) || event.overlap(when) > 0;
}

}  // namespace

Slicer::Slicer(const Trace& trace)
    : trace_(trace),
      longest_lead_(longest(trace.operations)),
      longest_call_(longest(trace.calls)),
      longest_range_(longest(trace.ranges)),
      longest_sample_(longest(trace.samples)) {
  for (const Operation& operation : trace.operations) {
    if (operation.call == kNone) continue;
    longest_lead_ = std::max(longest_lead_, operation.end - trace.calls[operation.call].start);
  }
}

template <class Keep>
Trace Slicer::slice(const Interval& when, Keep keeps_process) const {
  Trace part{static_cast<const TraceSetting&>(trace_)};
  const auto keeps_thread = [&](const auto& event) {
    return keeps_process(trace_.threads[event.thread].process);
  };

  Interval host = when;
  for (const Operation& operation :
       starting_in(trace_.operations, {when.start - longest_lead_, when.end})) {
    if (operation.call != kNone && touches(operation, when)) {
      host.start = std::min(host.start, trace_.calls[operation.call].start);
    }
  }
  const auto calls = starting_in(trace_.calls, {host.start - longest_call_, host.end});
  std::vector<Index> places(calls.size(), kNone);
  const auto place_of = [&](Index call) {
    const std::ptrdiff_t offset = call - (calls.data() - trace_.calls.data());
    return call != kNone && offset >= 0 && offset < std::ssize(places) ? places[offset] : kNone;
  };
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (!touches(calls[i], host) || !keeps_thread(calls[i])) continue;
    places[i] = size_of(part.calls);
    part.calls.push_back(calls[i]);
  }
  for (Call& call : part.calls) call.event_record = place_of(call.event_record);

  for (Operation operation :
       starting_in(trace_.operations, {host.start - longest_lead_, when.end + longest_lead_})) {
    operation.call = place_of(operation.call);
    if ((operation.call != kNone || touches(operation, when)) &&
        keeps_process(trace_.process_of(operation))) {
      part.operations.push_back(operation);
    }
  }
  const auto copy = [&](const auto& events, Nanos reach, auto& kept) {
    for (const auto& event : starting_in(events, {host.start - reach, host.end})) {
      if (touches(event, host) && keeps_thread(event)) kept.push_back(event);
    }
  };
  copy(trace_.ranges, longest_range_, part.ranges);
  copy(trace_.samples, longest_sample_, part.samples);
  for (MemoryChange change : trace_.memory) {
    change.call = place_of(change.call);
    if (keeps_process(change.process)) part.memory.push_back(change);
  }
  return part;
}

Trace Slicer::of_time(const Interval& when) const {
  Trace part = slice(when, [](Index) { return true; });
  part.span = when;
  part.covers_start = trace_.covers_start && when.start <= trace_.span.start;
  return part;
}

Trace Slicer::of_processes(const std::set<Index>& processes) const {
  Trace part = slice({0, std::numeric_limits<Nanos>::max() / 2},
                     [&](Index process) { return processes.contains(process); });
  if (part.excerpts) {
    std::erase_if(*part.excerpts,
                  [&](const Excerpt& excerpt) { return !processes.contains(excerpt.process); });
  }
  return part;
}

}  // namespace gpuwhy
