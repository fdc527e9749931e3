#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace gpuwhy {

// Calls `work(index)` for each index below `count`, on up to `most_threads` of our cores. An
// exception stops the rest and is passed on.
template <class Work>
void in_parallel(std::size_t count, std::size_t most_threads, const Work& work) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const std::size_t threads =
      std::min({count, most_threads, static_cast<std::size_t>(CPU_COUNT(&cores))});
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads)
    helpers.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (auto& helper : helpers) helper.get();
}

}  // namespace gpuwhy
