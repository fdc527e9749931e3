// What tuning chose, one file each. A file that is missing or damaged only costs time.
#pragma once

#include <filesystem>

#include "bench/resnet/cudnn.hpp"

namespace gpuwhy::resnet {

std::string key_of(const Convolution& convolution, Pass pass);

class EngineCache {
 public:
  // Under $XDG_CACHE_HOME or ~/.cache, apart for each card, cuDNN and precision.
  EngineCache(const compute::DeviceFacts& gpu, const std::string& cudnn_version, Element type);

  std::optional<Engine> find(const Cudnn& cudnn, const Task& task) const;
  void keep(const Task& task, const Engine& engine) const;
  // Other choices are numbers.
  std::optional<unsigned> find_choice(const std::string& key) const;
  void keep_choice(const std::string& key, unsigned choice) const;

 private:
  void write(const std::string& path, std::string_view text) const;
  std::string path_of(const Task& task, Pass done_by) const;

  std::filesystem::path folder_;
};

}  // namespace gpuwhy::resnet
