#pragma once

#include <vector>

#include "trace/builder.hpp"

namespace gpuwhy {

// A function, operator or annotation that a profiler timed from entry to exit.
struct Scope : Interval {
  Index thread = 0;
  Frame frame;            // its parent is ignored
  Index callers = kNone;  // the stack that the profiler noted with it, if any
};

// Adds a sample for each stretch in which a thread's nest of scopes stayed the same.
void add_traced_stacks(std::vector<Scope> scopes, TraceBuilder& builder);

}  // namespace gpuwhy
