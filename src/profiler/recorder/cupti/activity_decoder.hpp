#pragma once

#include <optional>

#include "base/time.hpp"
#include "profiler/format/writer.hpp"
#include "profiler/recorder/capture_windows.hpp"
#include "profiler/recorder/cupti/api_table.hpp"
#include "profiler/recorder/labeller.hpp"

namespace gpuwhy::recorder {

// The clock that CUPTI is given. It never jumps, and starts as the wall clock, because it cannot be
// taken back before another profiler uses CUPTI.
std::uint64_t cupti_now();

// Turns one buffer's CUPTI records into ours. Only fields that have kept their place since
// CUDA 12.0 are read, because the loaded library decides the layout.
class ActivityDecoder {
 public:
  ActivityDecoder(const ApiTable& runtime, const ApiTable& driver, pid_t own_thread,
                  CaptureWindows& windows, RecordWriter& out)
      : runtime_(runtime), driver_(driver), own_thread_(own_thread), windows_(windows), out_(out) {}

  void decode(const CUpti_Activity& record);
  // Writes what was held back, and the count of records that had no time.
  void finish();

  // Threads that issued GPU work.
  const std::vector<pid_t>& launchers() const { return launchers_; }
  // Those that were captured.
  std::vector<Labeller::Kernel> take_kernels() { return std::move(kernels_); }
  Nanos last_call() const { return last_call_; }
  // When the last of the GPU's work ended, or now if some had not.
  Nanos last_work() const { return untimed_.empty() ? last_work_ : monotonic_now(); }
  std::int64_t activities() const { return activities_; }

 private:
  template <class CuptiRecord>
  void add_activity(const CuptiRecord& reported, rec::GpuActivity activity, const char* name = "");
  template <class Copy>
  void add_copy(const Copy& copy);
  void add_migration(const CUpti_ActivityUnifiedMemoryCounter3& counter);
  void add_call(const CUpti_ActivityAPI& call, const ApiFunction& function);
  void add_memory(const CUpti_ActivityMemory4& memory);
  bool keeps_uncaptured(const ApiFunction& function, rec::Call& call);
  void end_poll();

  const ApiTable& runtime_;
  const ApiTable& driver_;
  pid_t own_thread_;
  CaptureWindows& windows_;
  RecordWriter& out_;
  std::optional<rec::Call> poll_;
  std::vector<pid_t> launchers_;
  std::vector<Labeller::Kernel> kernels_;
  Nanos last_call_ = 0, last_work_ = 0;
  std::map<rec::TextId, rec::Field> untimed_;  // by kernel
  std::int64_t activities_ = 0;
};

}  // namespace gpuwhy::recorder
