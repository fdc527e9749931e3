// What a trace does not say of the GPU's work, and its calls show. Both need events in order.
#pragma once

#include "profiler/trace/trace.hpp"

namespace gpuwhy {

// A wait for a GPU that is idle already is shorter.
constexpr Nanos kShortestBlockingCall = 50 * kMicrosecond;

// A copy that returns at once is queued as a kernel is.
inline bool is_blocking_copy(const Call& call) {
  return call.kind == CallKind::copy && call.duration() >= kShortestBlockingCall;
}

// A migration of managed memory has no correlation. One of whole pages is the last prefetch's,
// unless a kernel that was launched after that has started.
void link_prefetches(Trace& trace);

// The light level knows only when work was queued. Where the host then waited, the GPU was behind,
// so that work is spread over the wait. It may leave the activities out of order.
void spread_over_waits(Trace& trace);

}  // namespace gpuwhy
