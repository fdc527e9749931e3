#pragma once

#include <filesystem>

#include "base/error.hpp"

namespace gpuwhy {

// A file that ships beside the executable, for use inside the user's program.
inline std::filesystem::path installed_file(const std::string& name) {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  auto path = prefix / "lib/gpuwhy" / name;
  if (!std::filesystem::exists(path))
    throw UserError(path.string() + " is missing. Keep gpuwhy's bin and lib folders together.");
  return path;
}

}  // namespace gpuwhy
