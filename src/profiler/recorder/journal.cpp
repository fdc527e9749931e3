#include "profiler/recorder/journal.hpp"

#include <fcntl.h>

#include <limits>
#include <utility>

#include "base/files.hpp"
#include "base/time.hpp"
#include "profiler/format/parts.hpp"

namespace gpuwhy::recorder {

void Journal::open(const std::string& folder, const TracingPlan& plan) {
  path_ = folder + "/" + source_name(source_) + kPartExtension;
  disk_ = DiskBudget(folder);
  created_ = false;
  const std::int64_t used = disk_.used();
  const std::lock_guard lock(mutex_);
  writer_.start_anew();
  windows_.start(plan, used, writer_);
  closed_ = false;
}

void Journal::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  sealed_.clear();
}

void Journal::lost(std::size_t events) {
  if (events == 0) return;
  write([&](RecordWriter& out) {
    out.add(rec::Loss{{}, monotonic_now(), static_cast<rec::Field>(events)});
  });
}

void Journal::problem(rec::ProblemKind kind, std::string_view text) {
  write([&](RecordWriter& out) {
    out.add(rec::Problem{{}, monotonic_now(), kind, out.text(text)});
  });
}

void Journal::seal() {
  std::string payload = writer_.take_payload();
  if (!closed_ && !payload.empty()) sealed_.push_back(std::move(payload));
}

std::error_code Journal::flush() {
  std::vector<std::string> payloads;
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return {};
    seal();
    payloads.swap(sealed_);
  }
  if (payloads.empty()) return {};
  const std::int64_t room = disk_.room();
  std::string bytes;
  bool is_full = false;
  for (const auto& payload : payloads) {
    const std::string chunk = compress_chunk(payload);
    is_full = std::ssize(bytes) + std::ssize(chunk) > room;
    if (is_full) break;
    bytes += chunk;
  }
  if (is_full) {
    // A writer of its own, since the texts of the dropped chunks are lost.
    RecordWriter out(source_, std::numeric_limits<rec::TextId>::max() / 2);
    out.add(rec::Problem{{}, 0, rec::ProblemKind::stopped, out.text(kDiskNearlyFull)});
    bytes += compress_chunk(out.take_payload());
  }
  auto error = append(std::move(bytes));
  if (!error && is_full) error = std::make_error_code(std::errc::no_space_on_device);
  if (error) close();
  return error;
}

std::error_code Journal::append(std::string bytes) {
  const bool is_first = !std::exchange(created_, true);
  if (is_first) bytes.insert(0, file_header());
  const auto error = write_file(path_, bytes, is_first ? O_CREAT | O_EXCL : O_APPEND, kOwnerOnly);
  if (!error) disk_.spend(std::ssize(bytes));
  return error;
}

}  // namespace gpuwhy::recorder
