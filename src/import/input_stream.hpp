#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;

namespace gpuwhy {

// A file, unzipped on the way if it is gzip, in the shape of a RapidJSON input stream.
class InputStream {
 public:
  // Throws UserError if the file cannot be opened.
  explicit InputStream(const std::string& path);

  // The bytes at hand. At the start they are enough to tell the kind of file.
  std::string_view ahead() const { return {at_, static_cast<std::size_t>(end_ - at_)}; }
  void skip(std::size_t count);
  std::string read_rest();
  bool at_end() const { return at_ == end_; }
  // zlib's complaint about the data so far, or empty.
  std::string damage() const;

  // From here on, control characters read as spaces. JSON forbids them inside strings, yet
  // profilers copy them there from users' names; between tokens they mean nothing.
  void blank_control_characters();
  // Replaces the next byte.
  void overwrite(char byte) { *at_ = byte; }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
  using Ch = char;
  Ch Peek() const { return *at_; }
  Ch Take() {
    const Ch byte = *at_;
    if (at_ != end_ && ++at_ == end_) refill();
    return byte;
  }
  std::size_t Tell() const { return consumed_ + (at_ - block_.data()); }
  // Only for parsing in place, which we never do.
  static Ch* PutBegin() { return nullptr; }
  static void Put(Ch /*byte*/) {}
  static std::size_t PutEnd(Ch* /*begin*/) { return 0; }
  // NOLINTEND(readability-identifier-naming)

 private:
  void refill();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<char> block_;
  char* at_;
  char* end_;
  std::size_t consumed_ = 0;
  bool blanking_ = false;
};

}  // namespace gpuwhy
