// Where an installed gpuwhy finds NVIDIA's libraries without being told.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace gpuwhy {

// `prefix` holds bin and lib. pip's [cuda] extra is in the same environment, or right in it after
// --target; a source build links to the toolkit that it was built with.
inline std::vector<std::string> nvidia_folders_under(const std::filesystem::path& prefix) {
  std::string literal;
  for (const char letter : prefix.native())
    literal += letter == '/' ? "/" : std::string{'\\', letter};
  std::vector<std::string> folders;
  for (const char* pattern : {"/lib/python3*/*-packages/nvidia/*/lib", "/nvidia/*/lib",
                              "/lib/gpuwhy/cuda/lib*", "/lib/gpuwhy/cuda/extras/CUPTI/lib64"}) {
    for (const std::string& folder : glob_paths(literal + pattern)) folders.push_back(folder);
  }
  return folders;
}

}  // namespace gpuwhy
