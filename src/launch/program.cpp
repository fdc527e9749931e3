#include "launch/program.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace gpuwhy {
namespace {

constexpr std::array kPassedSignals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGABRT, SIGWINCH};

[[noreturn]] void throw_start_error(const std::string& name, int reason) {
  const bool missing = reason == ENOENT;
  throw StartError(
      "cannot start " + name + ": " + std::strerror(reason) +
          (missing ? ". Check its name and your PATH." : ". Check that it is an executable file."),
      missing ? 127 : 126);
}

}  // namespace

Program::HeldSignals::HeldSignals() {
  sigemptyset(&set);
  for (const int signal : kPassedSignals) sigaddset(&set, signal);
  sigaddset(&set, SIGCHLD);
  sigprocmask(SIG_BLOCK, &set, &mask_before_);
  // An inherited "ignore" would make the kernel throw the program's status away.
  struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &child_action_before_);
}

Program::HeldSignals::~HeldSignals() {
  for (const int signal : kPassedSignals) discard(signal);
  restore();
}

void Program::HeldSignals::restore() const {
  sigaction(SIGCHLD, &child_action_before_, nullptr);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

void Program::HeldSignals::discard(int signal) const {
  if (sigismember(&set, signal) != 1) return;
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  const timespec no_wait{};
  sigtimedwait(&one, nullptr, &no_wait);
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const auto& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Program::Program(const std::vector<std::string>& command, const Environment& additions,
                 const std::function<void()>& prepare) {
  std::vector<char*> arguments = pointers_to(command);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_start_error(command[0], errno);
  const Descriptor failure(ends[0]);
  {
    const Descriptor failure_writer(ends[1]);
    pid_ = fork();
    if (pid_ < 0) throw_start_error(command[0], errno);
    if (pid_ == 0) {
      for (const auto& [name, value] : additions) setenv(name.c_str(), value.c_str(), 1);
      prepare();
      held_.restore();
      execvp(arguments[0], arguments.data());
      const int reason = errno;
      _exit(write(failure_writer.get(), &reason, sizeof reason) > 0 ? 126 : 125);
    }
  }
  int reason = 0;
  if (read(failure.get(), &reason, sizeof reason) > 0) {
    waitpid(pid_, nullptr, 0);
    throw_start_error(command[0], reason);
  }
}

void survive_failed_writes() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    // exec resets a handler, but would pass "ignore" on to the program.
    if (std::signal(signal, [](int) {}) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

ExitStatus Program::wait(const std::function<Nanos()>& tick) {
  int status = 0;
  while (waitpid(pid_, &status, WNOHANG) == 0) {
    const Nanos pause = tick();
    const timespec limit{pause / kSecond, pause % kSecond};
    const int signal = sigtimedwait(&held_.set, nullptr, &limit);
    if (signal > 0 && signal != SIGCHLD) pass_on(signal);
  }
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

void Program::pass_on(int signal) {
  const bool to_group = witness_.group_received(signal);
  if (to_group) held_.discard(signal);
  if (!to_group || getpgid(pid_) != getpgrp()) kill(pid_, signal);
}

int end_like(ExitStatus status) {
  if (status.signal == 0) return status.code;
  // Our core file would overwrite the program's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(status.signal, SIG_DFL);
  raise(status.signal);
  return 128 + status.signal;
}

}  // namespace gpuwhy
