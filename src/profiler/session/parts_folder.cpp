#include "profiler/session/parts_folder.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "profiler/format/disk_budget.hpp"
#include "profiler/format/parts.hpp"
#include "profiler/format/reader.hpp"
#include "profiler/session/output_name.hpp"
#include "profiler/session/stack_collector.hpp"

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

// A killed process may leave half a chunk. Its missing End record tells the reader so.
void add_whole_chunks(const fs::path& part, RecordingBytes& recording) {
  if (!recording.add_file(part))
    throw UserError("cannot read " + part.string() + ": " + std::strerror(errno) + ".");
  const RecordingBytes::Segment& file = recording.segments().back();
  std::size_t whole = 0;
  bool has_records = false;
  while (const auto sizes = measure_front(file.bytes.substr(whole))) {
    file.release(file.bytes.substr(whole, sizes->stored));
    whole += sizes->stored;
    has_records = has_records || sizes->unpacked > 0;
  }
  recording.shorten_last(whole);
  if (has_records) return;
  RecordWriter out(random_source());
  out.add(rec::Problem{.kind = rec::ProblemKind::not_recorded,
                       .text = out.text("a process could not write its recording. Free some "
                                        "disk space, or choose another disk with -o.")});
  recording.add(compress_chunk(out.take_payload()));
}

std::error_code write_out(const RecordingBytes& recording, const fs::path& path) {
  constexpr std::size_t kBlock = 8 << 20;
  FileDraft draft(path);
  if (!draft.file()) return last_error();
  for (const RecordingBytes::Segment& segment : recording.segments()) {
    for (std::size_t at = 0; at < segment.bytes.size(); at += kBlock) {
      const std::string_view block = segment.bytes.substr(at, kBlock);
      if (const auto error = write_all(draft.file(), block)) return error;
      segment.release(block);
    }
  }
  return draft.commit();
}

}  // namespace

fs::path parts_folder_of(const fs::path& recording) {
  return recording.string() + kPartsFolderSuffix;
}

std::size_t count_parts(const fs::path& folder) {
  return files_with(folder, kPartExtension).size();
}

std::size_t count_recorders(const fs::path& folder) {
  return std::ranges::count_if(files_with(folder, kPartExtension), [](const fs::path& part) {
    return part.filename() != kLauncherPart && part.filename() != kFramesPart;
  });
}

bool shows_unused_gpu(const fs::path& folder) {
  // Large parts are not worth reading twice: only GPU work makes them so.
  constexpr std::uintmax_t kLarge = 1 << 20;
  bool is_unused = true;
  RecordReader reader;
  reader.on<rec::GpuActivity>([&](const auto& /*activity*/) { is_unused = false; });
  bool unfinished = false;
  reader.on<rec::Attach>([&](const auto& /*attach*/) { unfinished = true; });
  reader.on<rec::End>([&](const auto& /*end*/) { unfinished = false; });
  reader.on<rec::Problem>([&](const rec::Problem& problem) {
    is_unused = is_unused && problem.kind != rec::ProblemKind::not_recorded &&
                problem.kind != rec::ProblemKind::stopped;
  });
  for (const fs::path& path : files_with(folder, kPartExtension)) {
    std::error_code gone;
    if (!is_unused || fs::file_size(path, gone) > kLarge) return false;
    for_each_chunk(read_file(path).value_or(""), [&](auto, auto payload) { reader.read(payload); });
    if (unfinished) return false;
  }
  return is_unused;
}

RecordingBytes read_parts(const fs::path& folder) {
  RecordingBytes recording(file_header());
  for (const fs::path& part : files_with(folder, kPartExtension)) add_whole_chunks(part, recording);
  StackResolver resolver;
  resolve_waiting_stacks(folder, resolver, [&](const fs::path& /*raw*/, std::string chunks) {
    recording.add(std::move(chunks));
  });
  // Format 1 kept one file of raw stacks for each process, beside the parts.
  for (const fs::path& raw : files_with(folder, kStacksExtension))
    recording.add(resolver.resolve(read_file(raw).value_or(""), 1));
  return recording;
}

void save_recording(const fs::path& folder, const fs::path& recording) {
  const auto fail = [&](const std::string& reason) {
    throw UserError("cannot save " + recording.string() + ": " + reason +
                    ". What was recorded stays in " + folder.string() +
                    ", which gpuwhy report opens.");
  };
  if (holds_other_data(recording)) fail("another file has taken that name");
  // The copy takes as much again for a moment, and the program may still run.
  if (DiskBudget(folder).used() > free_bytes(folder) / 2) fail("the disk has little room");
  if (const auto error = write_out(read_parts(folder), recording)) fail(error.message());
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

}  // namespace gpuwhy
