#pragma once

#include <mutex>
#include <string>
#include <system_error>

#include "profiler/format/disk_budget.hpp"
#include "profiler/format/writer.hpp"
#include "profiler/recorder/capture_windows.hpp"

namespace gpuwhy::recorder {

// This process's part of the recording. Any thread adds records; one thread flushes.
class Journal {
 public:
  explicit Journal(rec::Field source) : source_(source), writer_(source) {}

  // Starts a part in `folder`. Until then, and after close(), records go nowhere.
  void open(const std::string& folder, const TracingPlan& plan);
  void close();

  // Runs `add(RecordWriter&)` under the lock.
  template <class Add>
  void write(Add&& add) {
    const std::lock_guard lock(mutex_);
    add(writer_);
    if (writer_.pending_bytes() > kChunkBytes) seal();
  }

  // The same, but only within a capture window.
  template <class Add>
  void write_detail(Add&& add) {
    if (!windows_.is_open()) return;
    write([&](RecordWriter& out) {
      if (windows_.captures_now(out)) add(out);
    });
  }

  // Records that so many events are missing, if any are.
  void lost(std::size_t events);
  void problem(rec::ProblemKind kind, std::string_view text);
  CaptureWindows& windows() { return windows_; }
  const DiskBudget& disk() const { return disk_; }

  // Appends what was added. After an error the journal drops everything. It gives
  // no_space_on_device as soon as the recording has had its share of the disk.
  std::error_code flush();

 private:
  static constexpr std::size_t kChunkBytes = 1 << 20;

  void seal();
  std::error_code append(std::string bytes);

  std::string path_;
  rec::Field source_;
  DiskBudget disk_{""};
  bool created_ = false;
  std::mutex mutex_;
  RecordWriter writer_;
  CaptureWindows windows_;
  std::vector<std::string> sealed_;
  bool closed_ = true;
};

}  // namespace gpuwhy::recorder
