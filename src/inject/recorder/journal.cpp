#include "journal.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "base/time.hpp"

namespace gpuwhy::recorder {

void Journal::problem(rec::ProblemKind kind, std::string_view text) {
  write([&](RecordWriter& out) {
    out.add(rec::Problem{{}, monotonic_now(), kind, out.text(text)});
  });
}

void Journal::seal() {
  if (writer_.pending_bytes() > 0) sealed_.push_back(writer_.take_payload());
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
  std::string bytes = created_ ? "" : file_header();
  for (const auto& payload : payloads) bytes += compress_chunk(payload);
  const auto error = write_file(path_, bytes, created_ ? O_APPEND : O_CREAT | O_EXCL);
  created_ = true;
  if (error) {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  return error;
}

}  // namespace gpuwhy::recorder
