#include "profiler/trace/inferred_work.hpp"

#include <algorithm>

#include "base/strings.hpp"

namespace gpuwhy {
namespace {

// The GPU is taken to keep an even pace until the wait ends, so it falls further and further
// behind. A full queue holds the launches back instead, and from then on it lags by the wait's
// length.
void spread_over(const Call& wait, const std::vector<GpuActivity*>& awaited) {
  const Nanos first = awaited.front()->start;
  const Nanos count = std::ssize(awaited);
  Nanos done = 0;
  for (GpuActivity* activity : awaited) {
    ++done;
    const Nanos at_even_pace = first + (wait.end - first) / count * done;
    const Nanos delay =
        std::clamp(at_even_pace - activity->start, wait.duration() / count * done, wait.duration());
    activity->start += delay;
    activity->end += delay;
  }
}

}  // namespace

void link_prefetches(Trace& trace) {
  constexpr std::int64_t kPage = 2 << 20;
  const auto is_migration = [](const GpuActivity& one) {
    return one.host_memory == HostMemory::managed;
  };
  if (std::ranges::none_of(trace.activities, is_migration)) return;
  std::vector<Index> prefetch(trace.process_count, kNone);
  Index next = 0;
  for (GpuActivity& activity : trace.activities) {
    for (; next < size_of(trace.calls) && trace.calls[next].start <= activity.start; ++next) {
      const Call& call = trace.calls[next];
      if (contains(trace.names[call.name], "MemPrefetch"))
        prefetch[trace.threads[call.thread].process] = next;
    }
    Index& last = prefetch[trace.process_of(activity)];
    if (activity.is_kernel() && activity.call > last) last = kNone;
    if (is_migration(activity) && activity.call == kNone && activity.size >= kPage)
      activity.call = last;
  }
}

void spread_over_waits(Trace& trace) {
  std::vector<bool> launches(trace.threads.size());
  std::vector<std::vector<GpuActivity*>> queued(trace.process_count);
  auto next = trace.activities.begin();
  for (const Call& call : trace.calls) {
    if (issues_work(call.kind)) launches[call.thread] = true;
    if (!launches[call.thread] || !(is_wait(call.kind) || is_blocking_copy(call))) continue;
    for (; next != trace.activities.end() && next->start <= call.start; ++next)
      queued[trace.process_of(*next)].push_back(&*next);
    auto& awaited = queued[trace.threads[call.thread].process];
    if (call.duration() >= kShortestBlockingCall && !awaited.empty()) spread_over(call, awaited);
    awaited.clear();
  }
}

}  // namespace gpuwhy
