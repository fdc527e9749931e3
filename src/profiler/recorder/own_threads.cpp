#include "profiler/recorder/own_threads.hpp"

#include <thread>

namespace gpuwhy::recorder {
namespace {

thread_local bool own_thread = false;

}  // namespace

void start_thread(const char* name, std::function<void()> body) {
  const SignalsBlocked inherited_by_the_thread;
  std::thread thread([body = std::move(body)] {
    own_thread = true;
    shielded(body);
  });
  // From here, since gpuwhy may look for the name before the thread has run.
  pthread_setname_np(thread.native_handle(), name);
  thread.detach();
}

bool on_own_thread() { return own_thread; }

pid_t this_thread_id() {
  thread_local pid_t id = 0;
  if (id != 0) return id;
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { id = 0; });
  return id = gettid();
}

bool is_main_thread() {
  thread_local const bool is_main = gettid() == getpid();
  return is_main;
}

}  // namespace gpuwhy::recorder
