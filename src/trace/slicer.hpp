#pragma once

#include <set>

#include "trace/trace.hpp"

namespace gpuwhy {

// Makes traces of parts of a trace. Times, names, threads, streams and devices keep their numbers.
class Slicer {
 public:
  explicit Slicer(const Trace& trace);

  // With the launches of the work in it, and the work launched in it.
  Trace of_time(const Interval& when) const;
  Trace of_processes(const std::set<Index>& processes) const;

  // The longest time from a launch to the end of its work.
  Nanos longest_lead() const { return longest_lead_; }

 private:
  template <class Keep>
  Trace slice(const Interval& when, Keep keeps_process) const;

  const Trace& trace_;
  Nanos longest_lead_ = 0;
  Nanos longest_call_ = 0;
  Nanos longest_range_ = 0;
  Nanos longest_sample_ = 0;
};

}  // namespace gpuwhy
