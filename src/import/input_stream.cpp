#include "import/input_stream.hpp"

#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "base/error.hpp"

namespace gpuwhy {
namespace {

constexpr unsigned kBlockBytes = 64 << 10;

}  // namespace

InputStream::InputStream(const std::string& path)
    : file_(gzopen(path.c_str(), "rbe"), gzclose),
      block_(kBlockBytes + 1),
      at_(block_.data()),
      end_(at_) {
  if (!file_) throw UserError(std::string(std::strerror(errno)) + ". Check the path.");
  refill();
}

void InputStream::refill() {
  consumed_ += end_ - block_.data();
  at_ = block_.data();
  end_ = at_ + std::max(0, gzread(file_.get(), at_, kBlockBytes));
  *end_ = '\0';
  if (blanking_) blank_control_characters();
}

void InputStream::blank_control_characters() {
  blanking_ = true;
  for (char *byte = at_, *end = end_; byte != end; ++byte) {
    *byte = static_cast<char>(std::max<unsigned char>(*byte, ' '));
  }
}

void InputStream::skip(std::size_t count) {
  while (count-- > 0) Take();
}

std::string InputStream::read_rest() {
  std::string bytes;
  for (; !at_end(); refill()) bytes += ahead();
  return bytes;
}

std::string InputStream::damage() const {
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_OK) return {};
  return code == Z_ERRNO       ? "reading it failed"
         : code == Z_BUF_ERROR ? "its gzip data ends early"
                               : "its gzip data is damaged";
}

}  // namespace gpuwhy
