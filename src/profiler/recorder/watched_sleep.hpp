// Notices that the whole process stood still, as after Ctrl+Z, from a sleep that ends far too late.
// That needs no handler for SIGCONT, and sees a frozen cgroup too.
#pragma once

#include "base/time.hpp"
#include "profiler/recorder/journal.hpp"

namespace gpuwhy::recorder {

class WatchedSleep {
 public:
  explicit WatchedSleep(Nanos length) : due_(monotonic_now() + length) {}

  // Call it on waking.
  void end(Journal& journal) const {
    const Nanos late = monotonic_now() - due_;
    // Forking a large process holds its other threads up as well, but keeps a core busy.
    if (late < kShortestSuspension || 2 * (cpu_time() - cpu_time_before_) > late) return;
    journal.write_detail([&](RecordWriter& out) { out.add(rec::Suspension{{}, due_, late}); });
  }

 private:
  // A busy host or a CPU quota delays a thread by less.
  static constexpr Nanos kShortestSuspension = 500 * kMillisecond;

  static Nanos cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

  Nanos due_;
  Nanos cpu_time_before_ = cpu_time();
};

}  // namespace gpuwhy::recorder
