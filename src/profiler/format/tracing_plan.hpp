#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/time.hpp"

namespace gpuwhy {

constexpr const char* kPlanVariable = "GPUWHY_PLAN";
// As a range's name: from cudaProfilerStart to cudaProfilerStop.
constexpr std::string_view kProfilerApiRange = "cudaProfilerApi";

enum class Level {
  off,
  light,  // launches and waits are timed on the host, and no kernel is
  traced,
};

// When to trace. gpuwhy and each recorder follow it on their own, so all ranks trace together.
struct TracingPlan {
  struct Window {
    Nanos start, end;  // from the launch
  };

  Nanos launched = 0;  // on this host's monotonic clock
  Nanos delay = 0;
  Nanos duration = 0;  // 0 for no end
  bool sample = false;
  bool full = false;      // all that is traced is kept
  bool light = false;     // nothing is traced, until steps or a range change the plan
  bool attached = false;  // the program was running at `launched`
  std::int64_t steps = 0;
  std::string range;

  // Whether what is traced may start after the program does.
  bool has_gaps() const { return delay > 0 || sample || light || attached; }
  bool ever_traces() const { return !light || steps > 0 || !range.empty(); }
  bool is_partial() const { return has_gaps() || duration > 0; }

  // The window that holds `now`, or else the next. Absent once the plan is over.
  std::optional<Window> window_from(Nanos now) const;
  // Tracing costs by the activity, so this bounds both a sampled window's cost and its size.
  std::int64_t most_activities_in(const Window& window) const;
  // The last moments of a delay are light, to time the steps that tracing will slow.
  Level level_at(Nanos now) const;

  // Whether only capture windows are kept, with totals between them.
  bool is_bounded() const { return !full && !sample; }
  // The last time by `now` at which a capture window was due to open, and the next.
  std::pair<Nanos, Nanos> captures_around(Nanos now) const;

  Nanos end() const { return launched + delay + duration; }
  bool is_over(Nanos now) const { return duration > 0 && now >= end(); }

  void trace_from(Nanos start);
  void end_by(Nanos time);

  // The text has the launch on the wall clock, which other hosts share.
  std::string encode() const;
  // Anything but a plan means to trace throughout.
  static TracingPlan decode(const char* text);
};

// How long a recorder waits for the GPU's last work after a plan is over.
constexpr Nanos kClosingTime = 750 * kMillisecond;
// How long steps are timed before they are traced.
constexpr Nanos kTimingLead = 3 * kSecond;

}  // namespace gpuwhy
