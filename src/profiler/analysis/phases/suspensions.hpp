#pragma once

#include "profiler/report/time_set.hpp"
#include "profiler/trace/trace.hpp"

namespace gpuwhy {

// When the program was suspended, and the GPU had finished what it had been given.
TimeSet suspended_time(const Trace& trace);

}  // namespace gpuwhy
