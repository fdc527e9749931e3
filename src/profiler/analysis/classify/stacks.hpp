#pragma once

#include <span>
#include <vector>

#include "profiler/analysis/classify/frame_roles.hpp"
#include "profiler/report/cause.hpp"
#include "profiler/report/time_set.hpp"
#include "profiler/trace/trace.hpp"

namespace gpuwhy {

// What a whole stack says, kept under its innermost frame.
struct StackFacts {
  Index user_frame = kNone;     // the innermost frame of the user's own code
  Index library_frame = kNone;  // what that frame called, past any wrappers, if not the user's
  bool reading = false;
  bool saving = false;
  bool communicating = false;
  bool waits_for_workers = false;
  bool starts_workers = false;
  bool empties_cache = false;
  bool in_data_loader = false;
  bool in_model = false;
  bool in_backward = false;
  bool in_optimiser = false;
  bool builds_model = false;
  bool evaluating = false;
  bool generating = false;
  bool in_server = false;  // by the name of one of the user's functions
  HostTask task = HostTask::none;
};

// Answers what the host was doing at a time.
class Stacks {
 public:
  explicit Stacks(const Trace& trace);

  FrameNames names(Index frame) const;
  int line(Index frame) const { return trace_.frames[frame].line; }
  bool is_wrapper(Index frame) const { return wrappers_[frame]; }
  const StackFacts& facts(Index frame) const { return facts_[frame + 1]; }
  // `input`, `collective` or `host`.
  Cause cause_of(const Sample& sample) const;

  // Calls `visit(sample, weight)` for what `thread` did during `when`. For a thread that runs none
  // of the user's code, such as PyTorch's backward thread, it gives the main thread's samples.
  template <class Visit>
  void during(Index thread, const Interval& when, Visit&& visit) const {
    for (const Index index : near(thread, when)) {
      const Sample& sample = trace_.samples[index];
      // While a handler's thread works, the server's own still listens.
      if (sample.thread != thread && sample.start >= first_call_[thread] &&
          facts(sample.frame).task == HostTask::serving)
        continue;
      const Nanos weight = !trace_.stacks_are_sampled ? sample.overlap(when)
                           : when.holds(sample.start) ? sample.duration()
                                                      : 0;
      if (weight > 0) visit(sample, weight);
    }
  }

  // The thread that runs most of the user's code, or kNone.
  Index busiest_thread() const { return busiest_thread_; }
  bool shows_data_loader() const { return shows_data_loader_; }
  // When the user's code was last seen running.
  std::optional<Nanos> last_user_activity() const { return last_user_activity_; }

 private:
  std::span<const Index> near(Index thread, const Interval& when) const;
  void choose_speakers();

  const Trace& trace_;
  std::vector<StackFacts> facts_;  // the first is for kNone
  std::vector<bool> named_as_input_;
  std::vector<bool> wrappers_;
  std::vector<std::vector<Index>> samples_by_thread_;
  std::vector<Index> speaker_;
  std::vector<Index> driver_;      // by process, the thread that runs most of the user's code
  std::vector<Nanos> first_call_;  // by thread
  Index busiest_thread_ = kNone;
  TimeSet host_page_faults_;
  bool shows_data_loader_ = false;
  std::optional<Nanos> last_user_activity_;
};

}  // namespace gpuwhy
