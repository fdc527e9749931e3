#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace gpuwhy {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// Absent if the file cannot be read, with the reason in errno.
std::optional<std::string> read_file(const std::string& path);

// Opens with `flags`, writes all of `bytes` and closes. Holding no descriptor between writes keeps
// us safe inside programs that close or reuse descriptors they do not own.
std::error_code write_file(const std::string& path, std::string_view bytes, int flags);

// The paths that match a shell pattern, sorted.
std::vector<std::string> glob_paths(const std::string& pattern);

}  // namespace gpuwhy
