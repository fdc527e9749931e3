#include "profile/parts_folder.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "format/parts.hpp"
#include "format/reader.hpp"
#include "symbols/resolve_stacks.hpp"

namespace gpuwhy {

namespace fs = std::filesystem;

namespace {

std::vector<fs::path> files_with(const fs::path& folder, const char* extension) {
  std::vector<fs::path> files;
  std::error_code not_a_folder;
  for (const auto& entry : fs::directory_iterator(folder, not_a_folder)) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::string read_part(const fs::path& path) {
  auto bytes = read_file(path);
  if (!bytes) throw UserError("cannot read " + path.string() + ": " + std::strerror(errno) + ".");
  return std::move(*bytes);
}

}  // namespace

fs::path parts_folder_of(const fs::path& recording) {
  return recording.string() + kPartsFolderSuffix;
}

std::size_t count_parts(const fs::path& folder) {
  return files_with(folder, kPartExtension).size();
}

bool shows_unused_gpu(const fs::path& folder) {
  // Large parts are not worth reading twice: only GPU work makes them so.
  constexpr std::uintmax_t kLarge = 1 << 20;
  bool is_unused = true;
  RecordReader reader;
  reader.on<rec::Operation>([&](const auto& /*operation*/) { is_unused = false; });
  reader.on<rec::Problem>([&](const rec::Problem& problem) {
    is_unused = is_unused && problem.kind != rec::ProblemKind::not_recorded &&
                problem.kind != rec::ProblemKind::stopped;
  });
  for (const fs::path& path : files_with(folder, kPartExtension)) {
    std::error_code gone;
    if (!is_unused || fs::file_size(path, gone) > kLarge) return false;
    for_each_chunk(read_file(path).value_or(""), [&](auto, auto payload) { reader.read(payload); });
  }
  return is_unused;
}

void join_parts(const fs::path& folder, const std::function<void(std::string_view)>& append) {
  append(file_header());
  for (const fs::path& path : files_with(folder, kPartExtension)) {
    // A killed process may leave half a chunk. Its missing End record tells the reader so.
    std::string whole;
    for_each_chunk(read_part(path), [&](std::string_view stored, auto) { whole += stored; });
    if (whole.empty()) {
      RecordWriter out(random_source());
      out.add(rec::Problem{.kind = rec::ProblemKind::not_recorded,
                           .text = out.text("a process could not write its recording. Free some "
                                            "disk space, or choose another disk with -o.")});
      whole = compress_chunk(out.take_payload());
    }
    append(whole);
  }
  for (const fs::path& path : files_with(folder, kStacksExtension)) {
    append(resolve_stacks(read_part(path)));
  }
}

void save_recording(const fs::path& folder, const fs::path& recording) {
  const fs::path joined = folder / "joined";
  std::error_code error;
  join_parts(folder, [&](std::string_view bytes) {
    if (!error) error = write_file(joined, bytes, O_CREAT | O_APPEND);
  });
  if (!error) fs::rename(joined, recording, error);
  std::error_code ignored;
  if (error) {
    fs::remove(joined, ignored);
    throw UserError("cannot save " + recording.string() + ": " + error.message() +
                    ". What was recorded stays in " + folder.string() +
                    ", which gpuwhy report opens.");
  }
  fs::remove_all(folder, ignored);
}

}  // namespace gpuwhy
