#include "profiler/analysis/phases/suspensions.hpp"

namespace gpuwhy {
namespace {

template <class Event>
Nanos first_start(const std::vector<Event>& events, const Interval& within) {
  const auto first = std::ranges::lower_bound(events, within.start, {}, &Event::start);
  return first != events.end() ? std::min(first->start, within.end) : within.end;
}

}  // namespace

TimeSet suspended_time(const Trace& trace) {
  const TimeSet suspensions(trace.suspensions);
  TimeSet time;
  // The light level does not know when the GPU's work ends.
  auto activity =
      trace.detail == Detail::traced ? trace.activities.begin() : trace.activities.end();
  Nanos busy_until = 0;
  for (const Interval& suspension : suspensions.parts()) {
    // Threads do not all stop and go on at the same instant.
    const Nanos margin = suspension.duration() / 4;
    const Interval rest{suspension.start + margin, suspension.end};
    const Nanos end = first_start(trace.calls, rest);
    const bool another_process_ran =
        std::min(end, first_start(trace.samples, rest)) < suspension.end - margin;
    if (another_process_ran) continue;
    for (; activity != trace.activities.end() && activity->start < end; ++activity)
      busy_until = std::max(busy_until, activity->end);
    if (busy_until < end) time.append({std::max(suspension.start, busy_until), end});
  }
  return time;
}

}  // namespace gpuwhy
