#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>

#include "profiler/format/call_kind.hpp"
#include "profiler/recorder/stacks/native_stacks.hpp"
#include "profiler/recorder/stacks/python_stacks.hpp"
#include "profiler/recorder/stacks/thread_probe.hpp"

namespace gpuwhy::recorder {

// Samples the state and the stack of the main thread and of each thread that launches GPU work.
class Sampler {
 public:
  Sampler(Journal& journal, StackSpool& raw_stacks) : journal_(journal), raw_stacks_(raw_stacks) {}

  // For each recording. The first starts the thread.
  void start();
  void stop();
  void set_paused(bool paused);
  // Samples as seldom as in a long run, since each one slows the thread a little.
  void set_sparing(bool sparing) { is_sparing_ = sparing; }
  void watch(pid_t thread);
  // Records the calling thread's stack, unless calls of this kind come too often.
  void capture_call_site(CallKind kind, rec::Field correlation);
  // The same for a call that has failed, whatever its kind's budget.
  void capture_failure(rec::Field correlation);
  // The same for any call.
  void capture_own_stack(rec::Field correlation);

  // Null in a native program, and if stacks are not sampled.
  PythonStacks* python() const { return running_ ? python_.get() : nullptr; }
  bool samples_native_code() const { return running_ && native_; }

 private:
  struct Slot {
    std::atomic<pid_t> thread = 0;
    std::optional<ThreadProbe> probe;
    std::unique_ptr<RunningThreadTrap> trap;
  };

  void run();
  // True if there was a pause.
  bool sleep_through_pause();
  void sample(Slot& slot, Nanos period, const std::vector<PythonStacks::Thread>& python_threads);
  void sample_native(Slot& slot, rec::ThreadState state, Nanos period);
  bool within_budget(CallKind kind);

  Journal& journal_;
  StackSpool& raw_stacks_;
  std::atomic<bool> is_sparing_ = false;
  std::atomic<bool> running_ = false;
  std::mutex pause_mutex_;
  std::condition_variable pause_ended_;
  bool paused_ = false;
  std::unique_ptr<PythonStacks> python_;
  bool native_ = false;
  std::atomic<int> failures_left_ = 0;
  std::mutex watch_mutex_;
  std::array<Slot, 16> slots_;
  std::unique_ptr<StackCopy> blocked_copy_;
  // For each kind of call, the time up to which its budget is spent.
  std::array<std::atomic<Nanos>, 16> budget_spent_until_{};
};

}  // namespace gpuwhy::recorder
