// What `profile` and `report` do alike with their flags.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "analysis/options.hpp"

namespace gpuwhy {

std::vector<OtherGpu> parse_what_ifs(const std::vector<std::string>& typed);

// Neither need exist yet. An empty path names no file.
bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other);

// Throws UserError if `path` has no folder, or holds a recording or a trace that would be lost.
void check_export_path(const std::string& path, const std::vector<std::string>& inputs);

using Append = std::function<void(std::string_view)>;
void write_export(const std::string& path, const std::function<void(const Append&)>& produce);

}  // namespace gpuwhy
