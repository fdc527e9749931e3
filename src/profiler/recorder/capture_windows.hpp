// Bounds a recording. CUPTI traces throughout, and this decides which events are kept.
//
// A process starts with an allowance of records, and gets more at each of the plan's times and in
// each new phase. A window closes when the allowance is spent, so a program that launches slowly is
// kept whole. Between windows there are only totals, the first failed calls, and allocations while
// they are few.
#pragma once

#include <atomic>

#include "profiler/format/running_totals.hpp"
#include "profiler/format/tracing_plan.hpp"
#include "profiler/format/writer.hpp"
#include "profiler/recorder/phase_watch.hpp"

namespace gpuwhy::recorder {

// A method that takes the journal's writer relies on the journal's lock.
class CaptureWindows {
 public:
  // With a fresh allowance. `bytes_so_far` is what is in the recording already.
  void start(const TracingPlan& plan, std::int64_t bytes_so_far, const RecordWriter& out);

  bool is_open() const { return is_open_; }
  bool keeps_allocations() const { return is_open_ || allocations_left_ > 0; }
  Nanos next_opening() const { return next_opening_; }

  // Whether to keep an event. CUPTI reports them late, and in no fixed order.
  bool captures(Nanos start, Nanos end, const RecordWriter& out);
  bool captures_now(const RecordWriter& out);
  // For records that enter the recording by another way.
  void charge(std::int64_t records, const RecordWriter& out);

  // Whether to keep it. Otherwise it is counted. `kernel` is as PhaseWatch takes it.
  bool captures(const rec::GpuActivity& activity, std::uint64_t kernel, const RecordWriter& out);

  // For events that are not captured.
  bool keeps_allocation_event() { return allocations_left_ > 0 && allocations_left_-- > 0; }
  bool keeps_failure(const rec::Call& call, RecordWriter& out);

  void add(const rec::Memory& change, RecordWriter& out);

  // Call it before taking CUPTI's records, and write_totals() after.
  void open_if_due(Nanos now, RecordWriter& out);
  void write_totals(Nanos now, bool exiting, RecordWriter& out);

 private:
  struct Gap {
    Nanos start = 0;
    Nanos end = 0;
  };

  void close_if_full(Nanos at, const RecordWriter& out);
  void write_sums(Nanos until, RecordWriter& out);
  void write_allocations(RecordWriter& out);

  TracingPlan plan_;
  std::atomic<bool> is_open_ = true;
  std::atomic<std::int64_t> allocations_left_ = 0;
  std::int64_t limit_ = 0;  // on the writer's count
  Nanos next_opening_ = 0;
  Gap gap_, previous_gap_;
  Nanos latest_start_ = 0;  // of any event so far
  Nanos totals_until_ = 0;
  RunningTotals totals_;
  PhaseWatch phases_;
  int spare_windows_ = 0;  // for new phases
};

}  // namespace gpuwhy::recorder
