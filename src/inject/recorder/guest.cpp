#include "guest.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <thread>

namespace gpuwhy::recorder {
namespace {

thread_local bool own_thread = false;

class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

void tell_user(std::string_view message) {
  const std::string line = "gpuwhy: " + std::string(message) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void start_thread(const char* name, std::function<void()> body) {
  const SignalsBlocked inherited_by_the_thread;
  std::thread([name, body = std::move(body)] {
    own_thread = true;
    pthread_setname_np(pthread_self(), name);
    shielded(body);
  }).detach();
}

bool on_own_thread() { return own_thread; }

}  // namespace gpuwhy::recorder
