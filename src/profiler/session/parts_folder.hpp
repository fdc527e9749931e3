#pragma once

#include <filesystem>

#include "profiler/format/recording_bytes.hpp"

namespace gpuwhy {

std::filesystem::path parts_folder_of(const std::filesystem::path& recording);

// 0 for anything but a folder of parts.
std::size_t count_parts(const std::filesystem::path& folder);
// Those that the program's processes wrote.
std::size_t count_recorders(const std::filesystem::path& folder);

// Whether the parts prove that there was no GPU work.
bool shows_unused_gpu(const std::filesystem::path& folder);

// A whole recording, with native stacks resolved.
RecordingBytes read_parts(const std::filesystem::path& folder);

// Replaces the folder with one file. On failure, throws UserError and leaves the folder whole.
void save_recording(const std::filesystem::path& folder, const std::filesystem::path& recording);

}  // namespace gpuwhy
