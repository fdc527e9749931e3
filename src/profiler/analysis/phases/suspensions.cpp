#include "profiler/analysis/phases/suspensions.hpp"

#include "profiler/trace/slicer.hpp"

namespace gpuwhy {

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
    const Interval middle{suspension.start + margin, suspension.end - margin};
    const bool another_process_ran =
        !starting_in(trace.calls, middle).empty() || !starting_in(trace.samples, middle).empty();
    if (another_process_ran) continue;
    const auto early = starting_in(trace.calls, {middle.end, suspension.end});
    const Nanos end = early.empty() ? suspension.end : early.front().start;
    for (; activity != trace.activities.end() && activity->start < end; ++activity)
      busy_until = std::max(busy_until, activity->end);
    if (busy_until < end) time.append({std::max(suspension.start, busy_until), end});
  }
  return time;
}

}  // namespace gpuwhy
