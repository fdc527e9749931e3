// Everything that gpuwhy concludes from one trace. Times are in nanoseconds and, unless a field
// says otherwise, within the window. Text is valid UTF-8 but may hold control characters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <cmath>
#include <memory>
#include "profiler/report/cause.hpp"
#include "profiler/report/gpu_time.hpp"
#include "profiler/report/phase.hpp"
#include "profiler/report/window.hpp"

namespace gpuwhy {

struct Speedup {
  double likely = 1;
  double low = 1;
  double high = 1;
};

struct CallCount {
  std::string call;
  std::int64_t count = 0;
};

// A fix that gains more leaves nothing of its phase, so only its figure for the job is telling.
constexpr double kAllOfAPhase = 1000;

// A fix, or another GPU.
struct WhatIf {
  std::string id;
  std::optional<Speedup> speedup;  // absent where it cannot be predicted
  std::string title;
  std::string advice;
  bool upper_bound = false;  // it assumes that the work goes away entirely
  std::optional<bool> fits_in_memory;

  // Only for a fix.
  std::optional<Cause> cause;
  std::string rule;
  std::string family;              // the same for rules that are alternatives to each other
  double unprofiled_speedup = 1;   // this ranks it
  std::optional<CallCount> calls;  // what the title quotes in its closing brackets

  bool is_fix() const { return cause.has_value(); }
  // Rows of different windows or ranks with the same key are one row of the whole.
  const std::string& key() const { return is_fix() ? family : id; }
};

// A time in which a GPU ran no compute, and why.
struct StallRow : Interval {
  Cause cause = Cause::host;
  Index device = 0;
};

struct Location : Place {
  double idle = 0;
  Cause cause = Cause::host;
  std::optional<Place> library;  // what it was calling, most of the time
  std::string call;              // the CUDA call that it made, if that was the cost
  // Shares of `idle`, where the thread's state is known.
  struct States {
    double running = 0, blocked = 0, disk = 0, waiting_for_core = 0;
  };
  std::optional<States> states;

  // Where the line is one call into a library: the library's functions, longest first.
  struct Part : Place {
    double idle = 0;
  };
  std::vector<Part> within;
};

// Something that is no part of a typical step. Its time is over the whole file.
struct Event {
  EventKind kind = EventKind::stall;
  std::int64_t count = 0;
  double time = 0;  // beyond what the steps that it fell in take anyway
  Nanos first = 0;
  std::optional<Place> place;
  std::string rule, advice;  // where it costs enough, and there is a fix
};

// Fixes that gain more together than any one does alone, in the order to make them.
struct Plan {
  struct Stage {
    std::string rule;
    std::string title;
    double speedup = 1;  // with all those before it
  };
  std::vector<Stage> stages;
};

// A line whose CUDA call waits, copies pageable memory or allocates.
struct CallSite : Place {
  std::string call;
  Cause cause = Cause::sync;
  std::int64_t count = 0;
  double time = 0;
};

struct KernelRow {
  std::string name;
  std::int64_t count = 0;
  double time = 0;
  Limit limit = Limit::unknown;
};

struct CopyRow {
  ActivityKind kind = ActivityKind::to_device;
  HostMemory host_memory = HostMemory::unknown;
  std::int64_t count = 0;
  double bytes = 0;
  double time = 0;
};

struct RangeRow {
  std::string name;
  std::int64_t count = 0;
  double cpu_time = 0;
  double gpu_time = 0;  // of the work launched inside it
};

// Over the whole file.
struct FailedCall {
  std::string call;
  int code = 0;
  std::string error;
  std::int64_t count = 0;
  std::optional<Place> place;
  std::optional<std::int64_t> rank;
};

// A kernel faulted, after which every call of its process fails.
struct Crash {
  FailedCall first_report;
  // Those that were not seen to finish. A crash also loses the times of some that did.
  std::vector<std::string> suspects;
};

// `none` is for memory that is not known by tensor.
enum class TensorKind { none, parameters, gradients, optimiser_state, activations, other };

struct MemoryHolder {
  std::optional<Place> place;
  double bytes = 0;
  std::int64_t count = 0;
  std::optional<std::int64_t> rank;
  TensorKind kind = TensorKind::none;
};

// A framework's own allocator, at one moment.
struct AllocatorTotals {
  double allocated = 0, reserved = 0;
};

struct OutOfMemory : AllocatorTotals {
  enum class Reason { shortage, fragmentation, too_large, others };

  double requested = 0;
  Reason reason = Reason::shortage;
};

// A line that holds more after each step.
struct Leak {
  MemoryHolder holder;  // its bytes are those of one step
  std::optional<std::int64_t> fails_at_step;
};

// Over the whole file.
struct MemoryUse {
  struct Series {
    MemoryHolder holder;
    std::vector<std::pair<Nanos, double>> points;
  };

  std::optional<double> peak;
  std::vector<std::pair<Nanos, double>> over_time;
  std::vector<MemoryHolder> held_at_peak;
  std::vector<MemoryHolder> held_at_failure;  // when an allocation last failed
  std::optional<Leak> leak;

  // Where tensors are known.
  std::optional<AllocatorTotals> tensors_at_peak;
  std::optional<OutOfMemory> out_of_memory;
  std::vector<Series> by_line;  // the largest holders, and then all the rest
};

struct Sensors {
  std::optional<double> joules, watts, peak_celsius, clock_mhz;
  std::optional<double> sm_active, tensor_active, dram_active, fp32_active;
  std::optional<double> peak_memory_used;  // by all processes, with their contexts
  double heat_throttled = 0;               // shares of the readings
  double power_throttled = 0;
  bool shared = false;
};

struct DeviceReport {
  Index device = 0;
  std::int64_t number = 0;
  std::string name;
  std::optional<std::int64_t> memory_bytes;
  std::int64_t activities = 0;  // over the whole file
  double busy = 0;              // over the whole file
  std::optional<Breakdown> breakdown;
  MemoryUse memory;
  Sensors sensors;
  std::optional<std::int64_t> rank;
  bool repeated = false;  // an earlier rank of the same file has this GPU too
  bool shown = true;      // it is the shown rank's, so `device` is a place in that trace
};

// Something about the GPU's own work that is worth knowing.
struct Finding {
  std::string id;
  std::string text;
  std::optional<std::int64_t> rank;  // absent if all ranks have it
};

// One of the windows of a sampled job, or one of the chunks of a very long trace.
struct WindowRow : Interval {
  Cause cause = Cause::unknown;
  Breakdown breakdown;
  std::optional<double> step;  // the mean
  double kernels = 0;
  bool counted = true;  // it is part of the verdict
};

struct Drift {
  std::optional<double> step_change;  // 0.1 where late steps take a tenth longer than early ones
  bool notable = false;
  std::string text;
};

// Shares are of the rank's own window.
struct RankRow {
  std::int64_t number = 0;
  std::string host;
  Cause cause = Cause::unknown;
  std::optional<double> step;
  double working = 0;
  double waiting = 0;  // for other ranks to arrive
  double communicating = 0;
  std::optional<Run> run;
};

struct Straggler {
  std::int64_t rank = 0;
  Cause cause = Cause::host;  // what it spends more time on than the others
  std::optional<Place> place;
  std::vector<std::int64_t> others;  // that are about as slow
  std::string description;           // "rank 3 on node2, which is slowed by input data"
};

struct Ranks {
  std::vector<RankRow> rows;
  std::optional<std::int64_t> world_size;
  std::int64_t shown = 0;  // the rank whose lines, kernels and timeline the report has
  bool matched_by_order = false;
  double waiting = 0;  // together, the breakdown's `collective`
  double communicating = 0;
  std::optional<Straggler> straggler;
};

// The verdict on one phase. That of a whole run is its main phase's, with `phases` filled in.
struct Report {
  PhaseKind kind = PhaseKind::no_loop;
  std::string phase;  // its name, unique in the run
  Cause cause = Cause::unknown;
  std::string summary;
  std::optional<Run> run;
  Interval span;
  Detail detail = Detail::traced;
  bool is_partial = false;  // what came before the window was not traced
  Window window;
  Breakdown breakdown;
  std::optional<double> profiler_cost;
  std::vector<WhatIf> what_if;  // fixes, best first, and then other GPUs
  std::optional<Plan> plan;
  std::vector<Location> locations;
  std::vector<CallSite> call_sites;
  std::vector<DeviceReport> devices;
  std::vector<KernelRow> kernels;
  std::vector<ScopeRow> scopes;
  std::optional<double> memory_gb_per_s;   // the card's peak
  std::shared_ptr<const Closeup> closeup;  // only where `stalls` are kept
  std::vector<CopyRow> copies;
  std::vector<RangeRow> ranges;
  std::vector<FailedCall> failed_calls;
  std::vector<Finding> findings;
  std::vector<std::string> warnings;
  std::vector<std::string> record_next;  // what would settle the verdict, where evidence is thin
  std::vector<StallRow> stalls;
  std::vector<std::pair<double, double>> speed_curve;  // a GPU's speed, and the program's

  std::vector<WindowRow> windows;
  std::optional<Drift> drift;
  std::optional<Ranks> ranks;
  std::optional<double> mean_step;      // where there are steps
  std::optional<double> untraced_step;  // the median, where the light level timed this loop
  Breakdown certain_idle;  // the part of a coarse breakdown that the host's calls bear out
  std::optional<Crash> crash;
  bool underfills_gpu = false;  // most of the time is in long kernels with too few blocks

  std::vector<Report> phases;  // in the order that they first occur
  std::vector<Event> events;   // longest first
  double job_time = 0;         // of all phases
  double unknown_time = 0;     // the part of that which was not traced, or was suspended

  // Where the window has gaps: the time with only totals, and all the time that it stands for.
  Nanos uncaptured = 0;
  std::optional<double> stands_for;
  // Of a recording too large to hold, the part that `stalls` covers.
  std::optional<Interval> drawn;

  std::vector<DeviceReport> shown_devices() const {
    std::vector<DeviceReport> shown = devices;
    std::erase_if(shown, [](const DeviceReport& device) { return !device.shown; });
    return shown;
  }
  bool is_coarse() const { return detail != Detail::traced; }
  bool has_verdict() const { return gpuwhy::has_verdict(cause); }
  double kernel_count() const {
    double count = 0;
    for (const KernelRow& kernel : kernels) count += static_cast<double>(kernel.count);
    return count;
  }
  double kernels_per_step() const { return kernel_count() * per_step(); }
  // Model FLOPs utilisation.
  std::optional<double> mfu(const GpuTimeTotals& totals) const {
    const auto gpus = std::ranges::count_if(devices, [](const DeviceReport& device) {
      return device.shown && device.breakdown && (*device.breakdown)[Cause::gpu] > 0;
    });
    const double peak_flops =
        1000 * totals.peak_tflops * static_cast<double>(gpus * window.total());
    if (!totals.model_flops || peak_flops <= 0) return std::nullopt;
    return *totals.model_flops / peak_flops;
  }
  // How much of the job this phase takes.
  double phase_time() const { return stands_for.value_or(static_cast<double>(window.total())); }
  double time_in(PhaseKind wanted) const {
    double time = 0;
    for (const Report& one : phases) time += one.kind == wanted ? one.phase_time() : 0;
    return time;
  }
  double known_time() const { return job_time - unknown_time; }
  // The gain over all that is known of the job, of a saving or of a speed-up of this phase.
  double job_gain_of(double saved) const {
    return 1 / std::max(1e-3, 1 - share(saved, known_time()));
  }
  double job_speedup(double speedup) const {
    const double set_aside =
        mean_step ? *mean_step * static_cast<double>(window.steps->set_aside) : 0;
    return job_gain_of(std::min(known_time(), phase_time() + set_aside) * (1 - 1 / speedup));
  }
  // An estimate, where the window has gaps. There must be steps.
  std::int64_t steps_in_run() const {
    const Steps& steps = *window.steps;
    return steps.count() + steps.unlisted + steps.set_aside + std::llround(steps.unseen);
  }
  // The factor from a time in the window to a time in each step; 1 without steps.
  double per_step() const {
    return mean_step ? share(*mean_step, static_cast<double>(window.total())) : 1;
  }
};

}  // namespace gpuwhy
