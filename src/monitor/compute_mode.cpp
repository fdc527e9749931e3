#include "monitor/compute_mode.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"

namespace gpuwhy {

const ModeWords* compute_mode_of(const GpuFacts& gpu) {
  const std::int64_t mode = gpu.number(Fact::compute_mode).value_or(-1);
  return mode >= 0 && mode < std::ssize(kComputeModes) ? &kComputeModes[mode] : nullptr;
}

ComputeMode parse_compute_mode(std::string_view typed) {
  std::string word = lower_case(trim(typed));
  std::ranges::replace_if(
      word, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  for (std::size_t i = 0; i < kComputeModes.size(); ++i) {
    const ModeWords& mode = kComputeModes[i];
    if (word != mode.id && word != lower_case(mode.nvidia_smi) && word != std::to_string(i))
      continue;
    if (static_cast<ComputeMode>(i) != ComputeMode::exclusive_thread)
      return static_cast<ComputeMode>(i);
    throw UserError(
        "mode 1, exclusive thread, is gone from NVIDIA's drivers. Guides that say -c 1 mean "
        "what is now 3, exclusive process: gpuwhy mode exclusive");
  }
  throw UserError(fmt::format(
      "'{}' is no compute mode. Choose default (0), prohibited (2) or exclusive (3).", typed));
}

}  // namespace gpuwhy
