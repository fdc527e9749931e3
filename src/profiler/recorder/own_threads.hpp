// The recorder's own threads.
#pragma once

#include <functional>

#include "base/injected.hpp"

namespace gpuwhy::recorder {

// Starts a detached thread that receives none of the program's signals.
void start_thread(const char* name, std::function<void()> body);

// True on threads from start_thread, whose CUDA calls are not the program's.
bool on_own_thread();

bool is_main_thread();

// Without a system call.
pid_t this_thread_id();

}  // namespace gpuwhy::recorder
