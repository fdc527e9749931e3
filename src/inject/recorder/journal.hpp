#pragma once

#include <mutex>
#include <string>
#include <system_error>

#include "format/writer.hpp"

namespace gpuwhy::recorder {

// One append-only file of this process. Any thread adds records; one thread flushes.
class Journal {
 public:
  Journal(std::string path, rec::Field source) : path_(std::move(path)), writer_(source) {}

  // Runs `add(RecordWriter&)` under the lock.
  template <class Add>
  void write(Add&& add) {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    add(writer_);
    if (writer_.pending_bytes() > kChunkBytes) seal();
  }

  void problem(rec::ProblemKind kind, std::string_view text);

  // Appends what was added. After an error the journal drops everything.
  std::error_code flush();

 private:
  static constexpr std::size_t kChunkBytes = 1 << 20;

  void seal();

  std::string path_;
  bool created_ = false;
  std::mutex mutex_;
  RecordWriter writer_;
  std::vector<std::string> sealed_;
  bool closed_ = false;
};

}  // namespace gpuwhy::recorder
