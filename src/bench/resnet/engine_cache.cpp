#include "bench/resnet/engine_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/strings.hpp"

namespace gpuwhy::resnet {
namespace {

std::filesystem::path cache_home() {
  if (const char* own = getenv("XDG_CACHE_HOME"); own != nullptr && *own == '/') return own;
  const char* home = getenv("HOME");
  // Nothing can be read or made under this one.
  return std::filesystem::path(home != nullptr ? home : "/dev/null") / ".cache";
}

}  // namespace

std::string key_of(const Convolution& of, Pass pass) {
  constexpr std::array kPasses{"forward", "forward_with_sums", "input_gradient", "filter_gradient"};
  return fmt::format("{}-{}x{}x{}-{}x{}-{}", kPasses.at(static_cast<std::size_t>(pass)), of.batch,
                     of.side, of.channels, of.filters, of.window, of.stride);
}

EngineCache::EngineCache(const compute::DeviceFacts& gpu, const std::string& cudnn_version,
                         Element type) {
  std::string name = fmt::format("{}-{}sm-cudnn{}-{}", gpu.name, gpu.multiprocessors, cudnn_version,
                                 name_of(type));
  std::ranges::replace_if(
      name, [](char letter) { return letter == ' ' || letter == '/'; }, '_');
  folder_ = cache_home() / "gpuwhy/engines" / name;
}

// Sums are made by cuDNN's engine or by our kernel after it, and the name says which.
std::string EngineCache::path_of(const Task& task, Pass done_by) const {
  return folder_ / (key_of(task.convolution, task.pass) + (done_by == task.pass ? "" : "-apart"));
}

std::optional<Engine> EngineCache::find(const Cudnn& cudnn, const Task& task) const {
  const auto restore = [&](Pass done_by) {
    const auto saved = read_file(path_of(task, done_by));
    return saved && !saved->empty() ? cudnn.restore(*saved, done_by) : std::nullopt;
  };
  const auto engine = restore(task.pass);
  return engine || task.pass != Pass::forward_with_sums ? engine : restore(Pass::forward);
}

void EngineCache::keep(const Task& task, const Engine& engine) const {
  write(path_of(task, engine.pass), engine.saved());
}

// The line's end shows that the file is whole.
std::optional<unsigned> EngineCache::find_choice(const std::string& key) const {
  const std::string text = read_file(folder_ / key).value_or("");
  return text.ends_with('\n') ? parse_number<unsigned>(trim(text)) : std::nullopt;
}

void EngineCache::keep_choice(const std::string& key, unsigned choice) const {
  write(folder_ / key, fmt::format("{}\n", choice));
}

void EngineCache::write(const std::string& path, std::string_view text) const {
  const std::string unfinished = fmt::format("{}.{}", path, gettid());
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  if (!write_file(unfinished, text, O_CREAT | O_TRUNC))
    std::filesystem::rename(unfinished, path, ignored);
  std::filesystem::remove(unfinished, ignored);
}

}  // namespace gpuwhy::resnet
