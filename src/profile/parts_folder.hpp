#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace gpuwhy {

std::filesystem::path parts_folder_of(const std::filesystem::path& recording);

// 0 for anything but a folder of parts.
std::size_t count_parts(const std::filesystem::path& folder);

// Whether no part has GPU work, or says that some may be missing.
bool shows_unused_gpu(const std::filesystem::path& folder);

// Hands over the bytes of a whole recording, piece by piece, with native stacks resolved.
void join_parts(const std::filesystem::path& folder,
                const std::function<void(std::string_view)>& append);

// Replaces the folder with one file. On failure, throws UserError and leaves the folder whole.
void save_recording(const std::filesystem::path& folder, const std::filesystem::path& recording);

}  // namespace gpuwhy
