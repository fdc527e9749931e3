#include "profiler/recorder/stacks/sampler.hpp"

#include <cstdlib>
#include <random>
#include <thread>
#include <utility>

#include "profiler/recorder/own_threads.hpp"
#include "profiler/recorder/watched_sleep.hpp"

namespace gpuwhy::recorder {
namespace {

// Short runs need many samples soon; long ones need a small file.
constexpr Nanos kEarlyPeriod = 2 * kMillisecond;
constexpr Nanos kLatePeriod = 10 * kMillisecond;
constexpr Nanos kEarlyPhase = 30 * kSecond;
// A longer pause means that the whole process stood still, as after Ctrl+Z.
constexpr Nanos kLongestPeriod = 100 * kMillisecond;

constexpr Nanos kCallSitePeriod = 20 * kMillisecond;
constexpr int kCallSiteBurst = 20;
// Allocations come in bursts at start-up, and each may be the one that fills the card.
constexpr int kAllocationBurst = 2000;
constexpr int kFailuresWithStack = 20;

}  // namespace

void Sampler::start() {
  failures_left_ = kFailuresWithStack;
  if (running_) return;
  std::string refusal;
  const char* setting = getenv("GPUWHY_STACKS");
  if (setting != nullptr && setting == std::string_view("0")) {
    refusal = "GPUWHY_STACKS=0 switched sampling off.";
  } else if (!read_value<char>(reinterpret_cast<Address>(this))) {
    refusal = "this sandbox forbids process_vm_readv.";
  } else {
    python_ = PythonStacks::of(own_python(), journal_, refusal);
  }
  if (refusal.empty() && !python_ && !RunningThreadTrap::claim_signal()) {
    refusal = "the program uses SIGURG, which sampling native code needs.";
  }
  if (!refusal.empty()) return journal_.problem(rec::ProblemKind::no_stacks, refusal);
  native_ = !python_;
  if (native_) blocked_copy_ = std::make_unique<StackCopy>();
  watch(getpid());
  if (!on_own_thread()) watch(gettid());
  running_ = true;
  start_thread("gpuwhy-sampler", [this] { run(); });
}

void Sampler::stop() {
  const std::lock_guard lock(pause_mutex_);
  running_ = false;
  pause_ended_.notify_one();
}

void Sampler::set_paused(bool paused) {
  const std::lock_guard lock(pause_mutex_);
  paused_ = paused;
  if (!paused_) pause_ended_.notify_one();
}

bool Sampler::sleep_through_pause() {
  std::unique_lock lock(pause_mutex_);
  const bool was_paused = paused_;
  pause_ended_.wait(lock, [&] { return !paused_ || !running_; });
  return was_paused;
}

void Sampler::watch(pid_t thread) {
  const std::lock_guard lock(watch_mutex_);
  if (std::ranges::any_of(slots_, [&](const Slot& slot) { return slot.thread == thread; })) return;
  auto* const free =
      std::ranges::find_if(slots_, [](const Slot& slot) { return slot.thread == 0; });
  if (free != slots_.end()) free->thread = thread;
}

void Sampler::run() {
  // An even beat could keep step with the program's own loop and see only one part of it.
  std::minstd_rand jitter(getpid());
  Nanos started = monotonic_now();
  Nanos previous = started;
  while (running_) {
    if (sleep_through_pause()) {
      started = previous = monotonic_now();
      continue;
    }
    const Nanos mean =
        previous - started < kEarlyPhase && !is_sparing_ ? kEarlyPeriod : kLatePeriod;
    const Nanos length = mean / 2 + static_cast<Nanos>(jitter()) % mean;
    const WatchedSleep sleep(length);
    std::this_thread::sleep_for(std::chrono::nanoseconds(length));
    sleep.end(journal_);
    const Nanos now = monotonic_now();
    const Nanos period = std::min(now - std::exchange(previous, now), kLongestPeriod);
    const auto python_threads = python_ ? python_->threads() : std::vector<PythonStacks::Thread>{};
    for (Slot& slot : slots_) {
      if (slot.thread != 0) sample(slot, period, python_threads);
    }
  }
}

void Sampler::sample(Slot& slot, Nanos period,
                     const std::vector<PythonStacks::Thread>& python_threads) {
  const pid_t thread = slot.thread;
  if (!slot.probe) slot.probe.emplace(thread);
  const auto state = slot.probe->state();
  if (!state) {
    if (slot.trap) slot.trap->release();
    slot.probe.reset();
    slot.thread = 0;
    return;
  }
  if (native_) return sample_native(slot, *state, period);
  const auto python = std::ranges::find(python_threads, thread, &PythonStacks::Thread::id);
  const Nanos now = monotonic_now();
  const rec::Field frame =
      python != python_threads.end()
          ? python_->capture(python->state, *state != rec::ThreadState::blocked &&
                                                python_->is_collecting_garbage())
          : 0;
  if (frame == 0) return;
  journal_.write_detail([&](RecordWriter& out) {
    out.add(rec::Sample{{}, now, thread, frame, *state, period / kMicrosecond});
  });
}

void Sampler::sample_native(Slot& slot, rec::ThreadState state, Nanos period) {
  if (state == rec::ThreadState::running || state == rec::ThreadState::runnable) {
    if (!slot.trap) slot.trap = std::make_unique<RunningThreadTrap>();
    slot.trap->poll(slot.thread, state, period, raw_stacks_);
  } else if (const auto registers = slot.probe->blocked_registers()) {
    const Nanos now = monotonic_now();
    blocked_copy_->take(*registers);
    blocked_copy_->write(raw_stacks_, {{}, now, slot.thread, 0, state, period / kMicrosecond});
  }
}

bool Sampler::within_budget(CallKind kind) {
  auto& spent_until = budget_spent_until_[static_cast<int>(kind)];
  const Nanos now = monotonic_now();
  const Nanos spent = std::max(spent_until.load(std::memory_order_relaxed), now);
  const int burst = kind == CallKind::allocate ? kAllocationBurst : kCallSiteBurst;
  if (spent > now + burst * kCallSitePeriod) return false;
  spent_until.store(spent + kCallSitePeriod, std::memory_order_relaxed);
  return true;
}

void Sampler::capture_call_site(CallKind kind, rec::Field correlation) {
  const CaptureWindows& windows = journal_.windows();
  const bool is_kept = kind == CallKind::allocate ? windows.keeps_allocations() : windows.is_open();
  if (running_ && is_kept && within_budget(kind)) capture_own_stack(correlation);
}

void Sampler::capture_failure(rec::Field correlation) {
  if (running_ && failures_left_ > 0 && failures_left_-- > 0) capture_own_stack(correlation);
}

void Sampler::capture_own_stack(rec::Field correlation) {
  if (native_) {
    const auto copy = std::make_unique_for_overwrite<StackCopy>();
    copy->take(current_registers());
    copy->write(raw_stacks_, {{}, monotonic_now(), gettid(), correlation});
  } else if (const rec::Field frame = python_->capture(python_->own_state())) {
    journal_.write([&](RecordWriter& out) { out.add(rec::CallSite{{}, correlation, frame}); });
  }
}

}  // namespace gpuwhy::recorder
