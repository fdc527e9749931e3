// What the host did in a window where no kernel was timed, by its calls and its stacks.
#pragma once

#include "profiler/analysis/classify/classification.hpp"

namespace gpuwhy {

class HostView {
 public:
  // A sample's part in one cause. In a call that blocks, that is `sync`, `copy` or `alloc`.
  struct Part {
    const Sample* sample;
    Cause cause;
    double time;
  };

  HostView(const Classification& classes, const TimeSet& window);

  // Of the thread that drives the GPU. They sum to the window, unless there are none.
  const std::vector<Part>& parts() const { return parts_; }
  const Breakdown& seen() const { return seen_; }
  // The time from each wait for the GPU to the next launch, when the program had no kernel queued.
  const Breakdown& with_empty_queue() const { return with_empty_queue_; }
  // How much of that time the waits before it could have hidden, had the host gone on instead.
  double hidden_by_waits() const { return hidden_by_waits_; }
  // And how much of the time up to the next wait. None if the GPU may idle for queued copies.
  double hidden_later() const { return hidden_later_; }
  // How often the host waited for all its work. None, too, if it queued copies.
  Index turns() const { return turns_; }
  bool is_in_wait_that_empties_queue(const Sample& sample) const {
    return draining_.holds(sample.start);
  }

 private:
  void sort_calls(const Trace& trace);
  void take_samples();
  void measure_empty_queue(const Trace& trace);
  Cause cause_of(const Sample& sample) const;

  const Stacks& stacks_;
  const TimeSet& window_;
  std::vector<bool> thread_launches_;
  TimeSet waiting_, copying_, allocating_, launching_, draining_;
  double launches_ = 0;
  Index turns_ = 0;
  std::vector<Part> parts_;
  Breakdown seen_, with_empty_queue_;
  double hidden_by_waits_ = 0, hidden_later_ = 0;
};

}  // namespace gpuwhy
