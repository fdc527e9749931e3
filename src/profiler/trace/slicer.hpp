#pragma once

#include <span>

#include "profiler/trace/trace.hpp"

namespace gpuwhy {

template <class Event>
std::span<const Event> starting_in(const std::vector<Event>& events, const Interval& when) {
  return {std::ranges::lower_bound(events, when.start, {}, &Event::start),
          std::ranges::lower_bound(events, when.end, {}, &Event::start)};
}

// Makes traces of stretches of a trace. Times, names, threads, streams and devices keep their
// numbers. A slice has no allocations and no totals: those are facts of the whole.
class Slicer {
 public:
  explicit Slicer(const Trace& trace);

  // With the launches of the work in it, and the work launched in it.
  Trace of_time(const Interval& when) const;

  // Times within `when` that part it into stretches of about `size` activities.
  std::vector<Nanos> cuts(const Interval& when, Index size) const;
  // For stored events this may count some just outside `when`.
  std::int64_t activities_in(const Interval& when) const;
  // From the start of the first activity to the end of the last.
  Interval gpu_work() const;

 private:
  Trace slice(const Interval& when) const;

  const Trace& trace_;
  // The time that each block of events covers, so that a search can pass most of them by.
  std::vector<Interval> activity_blocks_, call_blocks_, range_blocks_, sample_blocks_;
};

}  // namespace gpuwhy
