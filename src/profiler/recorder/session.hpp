#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <random>
#include <string>

#include "profiler/recorder/chosen_range.hpp"
#include "profiler/recorder/cupti/tracer.hpp"
#include "profiler/recorder/journal.hpp"
#include "profiler/recorder/library_notes.hpp"
#include "profiler/recorder/other_profilers.hpp"
#include "profiler/recorder/stacks/sampler.hpp"

namespace gpuwhy::recorder {

// The recorder in one process. Under `gpuwhy profile` it makes one recording. On standby it makes
// one each time it is asked. It is never destroyed, because callbacks may arrive during exit.
class Session {
 public:
  // Starts the session on first use, if the environment asks for one or `stands_by` does. Null in a
  // process forked after CUDA started: CUDA does not work there, and CUPTI can hang.
  static Session* get(bool stands_by = false);
  static Session* existing();

  void on_cuda_start();
  // False if this process cannot be asked to record.
  bool stand_by();

  Journal& journal() { return journal_; }
  bool is_recording() const { return level_ != Level::off; }
  bool may_trace() const { return may_trace_; }
  Nanos began() const { return began_; }

  // Returns whether --range chose it. Both wait while tracing is switched.
  bool enter_range(std::string_view name);
  void leave_chosen_range();

 private:
  enum class Ending { none, exit, other_profiler };

  Session(rec::Field source, bool stands_by);

  static void install_process_hooks();
  static void finish();
  static void make_way();

  bool begin(const std::string& folder, const TracingPlan& plan);
  void on_event(Tracer::Event event);
  bool attach_tracer();
  void watch_other_profilers();
  void serve_requests();
  void flush_until_over();
  void revise_plan(Ending ending);
  void follow_plan();
  bool is_closing(Ending ending) const;
  Nanos time_to_next_flush();
  bool flush(bool is_last);
  void await_flush(Ending ending, Nanos patience);
  void wake_writer();

  const bool stands_by_;
  std::atomic<bool> is_listening_ = false;
  std::atomic<bool> may_trace_ = true;
  std::atomic<bool> cuda_started_ = false;

  // Only one thread at a time may switch CUPTI: the one that starts CUDA, and then the writer. This
  // guards the handover, and the plan against the writer's changes.
  std::mutex switch_mutex_;
  std::atomic<bool> tracer_is_writers_ = false;
  bool is_open_ = false;
  TracingPlan plan_;

  std::string folder_, revision_;
  std::atomic<Nanos> began_ = 0;
  std::atomic<Level> level_ = Level::off;
  ChosenRange range_;
  // The window of the plan that was last seen, and the count of activities as it opened.
  Nanos window_start_ = -1;
  std::int64_t activities_before_ = 0;
  std::minstd_rand jitter_;

  Journal journal_;
  StackSpool raw_stacks_;
  Sampler sampler_;
  Labeller labeller_;
  Tracer tracer_;
  LibraryNotes notes_;
  OtherProfilers other_profilers_{make_way};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t requested_ = 0;
  std::uint64_t served_ = 0;
  Ending ending_ = Ending::none;
  bool is_writing_ = false;
};

}  // namespace gpuwhy::recorder
