// Turns a simulated run into what the light level would record of it.
#pragma once

#include "profiler/trace/inferred_work.hpp"
#include "support/reports.hpp"

namespace gpuwhy::testing {

// Each reading is the mean of the `blur` before it.
inline std::vector<GpuReading> nvml_readings(const Trace& trace, Nanos blur) {
  std::vector<Interval> kernels;
  std::ranges::copy_if(trace.activities, std::back_inserter(kernels), &GpuActivity::is_kernel);
  const TimeSet busy(std::move(kernels));
  std::vector<GpuReading> readings;
  for (Nanos time = 0; time < trace.span.end; time += 100_ms) {
    readings.push_back({.time = time,
                        .busy = static_cast<double>(busy.overlap({time - blur, time})) /
                                static_cast<double>(blur)});
  }
  return readings;
}

// Outside any named work, the stack is the program's first.
inline std::vector<Sample> sampled_stacks(const Trace& trace, Nanos period) {
  std::vector<Sample> samples;
  for (Nanos time = 0; time + period < trace.span.end; time += period) {
    const auto work = std::ranges::upper_bound(trace.samples, time, {}, &Sample::end);
    const bool is_named = work != trace.samples.end() && work->holds(time);
    samples.push_back(is_named ? *work : trace.samples.front());
    static_cast<Interval&>(samples.back()) = {time, time + period};
  }
  return samples;
}

inline Trace at_light_level(Trace trace, Nanos blur = 200_ms) {
  trace.devices.front().readings = nvml_readings(trace, blur);
  trace.samples = sampled_stacks(trace, 1013_us);
  trace.stacks_are_sampled = true;
  trace.detail = Detail::light;
  for (GpuActivity& activity : trace.activities) {
    activity.start = trace.calls[activity.call].end;
    activity.end = activity.start + 100;
  }
  spread_over_waits(trace);
  std::ranges::stable_sort(trace.activities, {}, &GpuActivity::start);
  return trace;
}

}  // namespace gpuwhy::testing
