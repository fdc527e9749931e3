#include "import/file_kind.hpp"

#include "base/strings.hpp"
#include "format/reader.hpp"
#include "format/writer.hpp"
#include "import/xplane.hpp"

namespace gpuwhy {

FileKind kind_of_file(std::string_view head) {
  if (head.empty()) return FileKind::other;
  if (has_recording_header(head) || kFileMagic.starts_with(head)) return FileKind::recording;
  if (head.starts_with("SQLite format 3")) return FileKind::sqlite;
  if (head.starts_with("NVIDIA Tegra Profiler")) return FileKind::nsys_report;
  if (starts_like_xplane(head)) return FileKind::xplane;
  if (head.starts_with(kByteOrderMark)) head.remove_prefix(kByteOrderMark.size());
  const std::size_t first = head.find_first_not_of(" \t\r\n");
  const bool json = first != std::string_view::npos && (head[first] == '{' || head[first] == '[');
  return json ? FileKind::json : FileKind::other;
}

std::string_view describe_other_file(std::string_view head) {
  if (head.starts_with("PK")) return "a zip archive, to be unpacked first";
  if (head.size() > 262 && head.substr(257, 5) == "ustar")
    return "a tar archive, to be unpacked first";
  if (starts_with_any(head, {"\177ELF", "#!"})) return "a program";
  if (starts_with_any(head, {"\xff\xfe", "\xfe\xff"})) return "text in UTF-16, not UTF-8";
  if (head.starts_with("version https://git-lfs")) return "a Git LFS pointer, not the file itself";
  return "of an unknown kind";
}

}  // namespace gpuwhy
