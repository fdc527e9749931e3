#include "profiler/recorder/capture_windows.hpp"

#include <algorithm>
#include <limits>

namespace gpuwhy::recorder {
namespace {

// A launch is two records: the call and the kernel.
constexpr std::int64_t kFirstAllowance = 400'000;
constexpr std::int64_t kWindowAllowance = 100'000;
constexpr std::int64_t kAllocationAllowance = 5'000;

// A job may start any number of processes, so once the recording is large each starts with less.
constexpr std::int64_t kLargeRecording = 32 << 20;
constexpr std::int64_t kLateAllowance = 20'000;

// One more comes with each of the plan's times.
constexpr int kSpareWindows = 8;

constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

}  // namespace

void CaptureWindows::start(const TracingPlan& plan, std::int64_t bytes_so_far,
                           const RecordWriter& out) {
  plan_ = plan;
  is_open_ = true;
  allocations_left_ = kAllocationAllowance;
  const std::int64_t allowance = bytes_so_far < kLargeRecording ? kFirstAllowance : kLateAllowance;
  limit_ = plan.is_bounded() ? out.count() + allowance : std::numeric_limits<std::int64_t>::max();
  next_opening_ = plan.is_bounded() ? plan.captures_around(monotonic_now()).second : kNever;
  gap_ = previous_gap_ = {};
  latest_start_ = totals_until_ = 0;
  totals_ = {};
  phases_ = {};
  spare_windows_ = kSpareWindows;
}

void CaptureWindows::close_if_full(Nanos at, const RecordWriter& out) {
  if (!is_open_ || out.count() < limit_) return;
  previous_gap_ = gap_;
  gap_ = {std::max(at, gap_.end), kNever};
  totals_until_ = gap_.start;
  is_open_ = false;
  phases_.start_gap(gap_.start);
}

bool CaptureWindows::captures(Nanos start, Nanos end, const RecordWriter& out) {
  // Just after all that was kept, so that the window lacks nothing.
  close_if_full(latest_start_ + 1, out);
  latest_start_ = std::max(latest_start_, start);
  const auto lies_in = [&](const Gap& gap) { return start >= gap.start && end < gap.end; };
  return !lies_in(gap_) && !lies_in(previous_gap_);
}

bool CaptureWindows::captures(const rec::GpuActivity& activity, std::uint64_t kernel,
                              const RecordWriter& out) {
  if (captures(activity.start, activity.start + activity.duration, out)) {
    phases_.add_captured(kernel);
    return true;
  }
  totals_.add(activity);
  phases_.add_uncaptured(kernel, activity.start, activity.duration);
  return false;
}

bool CaptureWindows::captures_now(const RecordWriter& out) {
  if (out.count() >= limit_) close_if_full(monotonic_now(), out);
  return is_open_;
}

void CaptureWindows::charge(std::int64_t records, const RecordWriter& out) {
  if (plan_.is_bounded()) limit_ -= records;
  captures_now(out);
}

bool CaptureWindows::keeps_failure(const rec::Call& call, RecordWriter& out) {
  if (!totals_.is_early_failure(call.name, call.result)) return false;
  // The report says what held the memory when a call failed for want of it.
  write_allocations(out);
  return true;
}

void CaptureWindows::add(const rec::Memory& change, RecordWriter& out) {
  const bool in_detail = captures(change.time, change.time, out) || keeps_allocation_event();
  if (totals_.add(change, in_detail)) out.add(change);
}

void CaptureWindows::open_if_due(Nanos now, RecordWriter& out) {
  Nanos due = now;
  if (now >= next_opening_) {
    std::tie(due, next_opening_) = plan_.captures_around(now);
    spare_windows_ = std::min(spare_windows_ + 1, kSpareWindows);
  } else if (!is_open_ && spare_windows_ > 0 && phases_.sees_change(now)) {
    --spare_windows_;
  } else {
    return;
  }
  allocations_left_ = kAllocationAllowance;
  if (!is_open_) {
    // At the plan's own time where possible, so that all ranks capture the same steps.
    gap_.end = std::max({due, latest_start_ + 1, totals_until_});
    write_sums(gap_.end, out);
    write_allocations(out);
    is_open_ = true;
  }
  const std::int64_t left = std::max<std::int64_t>(0, limit_ - out.count());
  limit_ = out.count() + std::min(left + kWindowAllowance, kFirstAllowance);
}

void CaptureWindows::write_totals(Nanos now, bool exiting, RecordWriter& out) {
  // Ever more rarely, so that their number grows only with the logarithm of the job's length.
  const Nanos period = (now - plan_.launched) / 200;
  if (!is_open_ && (exiting || now - totals_until_ >= period)) {
    write_sums(std::max(now, totals_until_), out);
  } else if (exiting && gap_.end > 0) {
    // For events of the last gap that came late.
    write_sums(totals_until_, out);
  }
  if (exiting) write_allocations(out);
}

void CaptureWindows::write_sums(Nanos until, RecordWriter& out) {
  out.add(rec::Uncaptured{{}, totals_until_, until - totals_until_});
  totals_until_ = until;
  for (const rec::Totals& totals : totals_.take_totals()) out.add(totals);
  for (const rec::Failures& failures : totals_.take_failures()) out.add(failures);
}

void CaptureWindows::write_allocations(RecordWriter& out) {
  for (const rec::Memory& allocation : totals_.take_allocations()) out.add(allocation);
}

}  // namespace gpuwhy::recorder
