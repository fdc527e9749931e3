#pragma once

#include <array>
#include <numeric>
#include <string_view>

namespace gpuwhy {

// docs/method.md defines each. `unknown` means that the recorder could not see.
enum class Cause {
  gpu,
  copy,
  collective,
  input,
  launch,
  alloc,
  sync,
  host,
  startup,
  unused,
  unknown
};

constexpr bool is_judged(Cause cause) { return cause != Cause::unused && cause != Cause::unknown; }

struct CauseWords {
  Cause cause;
  std::string_view id;     // fixed, for JSON
  std::string_view label;  // for people
};

constexpr std::array<CauseWords, 11> kCauses{{
    {Cause::gpu, "gpu", "GPU work"},
    {Cause::copy, "copy", "copies"},
    {Cause::collective, "collective", "communication"},
    {Cause::input, "input", "input data"},
    {Cause::launch, "launch", "launching"},
    {Cause::alloc, "alloc", "allocation"},
    {Cause::sync, "sync", "host after sync"},
    {Cause::host, "host", "host code"},
    {Cause::startup, "startup", "start-up"},
    {Cause::unused, "unused", "GPU unused"},
    {Cause::unknown, "unknown", "not recorded"},
}};

constexpr const CauseWords& words_of(Cause cause) {
  return kCauses[static_cast<std::size_t>(cause)];
}

// Nanoseconds by cause.
class Breakdown {
 public:
  double& operator[](Cause cause) { return nanos_[static_cast<std::size_t>(cause)]; }
  double operator[](Cause cause) const { return nanos_[static_cast<std::size_t>(cause)]; }
  double total() const { return std::accumulate(nanos_.begin(), nanos_.end(), 0.0); }

 private:
  std::array<double, kCauses.size()> nanos_{};
};

}  // namespace gpuwhy
