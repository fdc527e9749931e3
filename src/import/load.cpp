#include "import/load.hpp"

#include "base/error.hpp"
#include "format/reader.hpp"
#include "import/pytorch.hpp"
#include "trace/recording.hpp"

namespace gpuwhy {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string_view kind_of_file(std::string_view head) {
  if (head.starts_with("SQLite format 3")) return "an SQLite database";
  if (head.starts_with("NVIDIA Tegra Profiler")) return "an Nsight Systems report";
  if (head.starts_with("PK")) return "a zip archive";
  if (head.size() > 262 && head.substr(257, 5) == "ustar") return "a tar archive";
  if (starts_with_any(head, {"\x7f"
                             "ELF",
                             "#!"}))
    return "a program";
  if (starts_with_any(head, {"\xff\xfe", "\xfe\xff"})) return "text in UTF-16, not UTF-8";
  if (head.starts_with("version https://git-lfs")) return "a Git LFS pointer, not the file itself";
  return "of an unknown kind";
}

}  // namespace

Trace load_file(const std::string& path) {
  InputStream input(path);
  if (input.at_end()) {
    const std::string damage = input.damage();
    throw UserError((damage.empty() ? "it is empty" : damage) +
                    ". Copy it again, or record again.");
  }
  const std::string_view head = input.ahead();
  if (has_recording_header(head) || kFileMagic.starts_with(head)) {
    return read_recording(input.read_rest());
  }
  const std::size_t mark = head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  const std::size_t first = head.find_first_not_of(" \t\r\n", mark);
  if (first == std::string_view::npos || (head[first] != '{' && head[first] != '[')) {
    throw UserError("it is " + std::string(kind_of_file(head)) +
                    ". gpuwhy report reads .gpuwhy recordings and PyTorch profiler JSON, plain or "
                    "gzipped; gpuwhy profile records a program.");
  }
  input.skip(first);
  return import_pytorch(input);
}

}  // namespace gpuwhy
