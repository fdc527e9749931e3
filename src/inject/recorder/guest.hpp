// Manners for code that lives in someone else's process.
#pragma once

#include <cerrno>
#include <functional>
#include <string_view>

namespace gpuwhy::recorder {

// Runs `work` so that no exception and no change of errno reaches the program.
template <class Work>
void shielded(Work&& work) noexcept {
  const int saved = errno;
  try {
    work();
  } catch (...) {
    // Only memory can run out here, and the program's own next allocation will report that.
  }
  errno = saved;
}

// One line on stderr.
void tell_user(std::string_view message);

// Starts a detached thread that receives none of the program's signals.
void start_thread(const char* name, std::function<void()> body);

// True on threads from start_thread, whose CUDA calls are not the program's.
bool on_own_thread();

}  // namespace gpuwhy::recorder
