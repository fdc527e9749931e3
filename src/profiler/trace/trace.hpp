// The one timeline model. Every importer fills it, and the analysis reads nothing else.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <set>
#include "base/time.hpp"
#include "profiler/format/call_kind.hpp"
#include "profiler/format/records.hpp"
#include "profiler/format/tensor_ledger.hpp"

namespace gpuwhy {

using rec::ActivityKind;
using rec::HostMemory;
using rec::ProblemKind;
using rec::ThreadState;

// A position in one of the trace's vectors.
using Index = std::int32_t;
constexpr Index kNone = -1;

template <class Item>
Index size_of(const std::vector<Item>& items) {
  return static_cast<Index>(items.size());
}

struct Interval {
  Nanos start = 0;
  Nanos end = 0;

  Nanos duration() const { return end - start; }
  bool holds(Nanos time) const { return time >= start && time < end; }
  Nanos overlap(const Interval& other) const {
    return std::max<Nanos>(0, std::min(end, other.end) - std::max(start, other.start));
  }
};

constexpr std::int64_t kLargestSize = 1LL << 46;

// A kernel, copy or set on the GPU. It is packed, since a trace may hold tens of millions.
struct GpuActivity : Interval {
  ActivityKind kind : 8 = ActivityKind::kernel;
  HostMemory host_memory : 8 = HostMemory::unknown;
  std::int64_t size : 48 = 0;  // blocks for a kernel, else bytes; 0 where unknown
  Index name = 0;
  Index device = 0;
  Index stream = 0;
  Index call = kNone;
  std::uint32_t correlation = 0;

  bool is_kernel() const { return kind == ActivityKind::kernel; }
  // Its time is part of the kernel or the host code that touched the memory.
  bool is_page_fault() const { return host_memory == HostMemory::managed && call == kNone; }
  bool is_transfer() const {
    return kind == ActivityKind::to_device || kind == ActivityKind::to_host;
  }
};

// A call into the CUDA runtime or driver. Calls of one thread never overlap.
struct Call : Interval {
  Index name = 0;
  Index thread = 0;
  int result = 0;
  CallKind kind = CallKind::other;
  Index stream = kNone;        // that it waits for, makes wait, or records an event on
  Index event_record = kNone;  // the call that recorded the event it waits for
  Index site = kNone;          // the innermost frame of its stack
  std::uint32_t correlation = 0;
  Index scope = kNone;
  Index invocation = 0;  // shared by the launches of one call of an operator; 0 outside any
};

// What a launch was for.
struct Scope {
  Index name = 0;       // of the innermost operator, or XLA's path to it; empty outside any
  Index inputs = 0;     // a name, as operator_inputs.hpp spells it
  Index frame = kNone;  // in the backward pass, that of the forward operator where it is known
  bool backward = false;
  Index xla_module = kNone;  // for the launch of one of its CUDA graphs
};

struct HloInstruction {
  Index name = 0;
  Index scope = kNone;
  bool is_library = false;  // no kernel bears its name
};

// An NVTX range or a profiler annotation.
struct Range : Interval {
  Index name = 0;
  Index thread = 0;
};

// A parent comes before its children.
struct Frame {
  Index parent = kNone;
  Index function = 0;
  Index file = 0;    // empty for an operator or an annotation
  Index binary = 0;  // empty unless native
  int line = 0;
};

// What a thread was doing. A sampled stack was seen at `start` and stands for `duration()`; a
// traced one held throughout.
struct Sample : Interval {
  Index thread = 0;
  Index frame = kNone;
  ThreadState state = ThreadState::unknown;
};

struct MemoryChange {
  Nanos time = 0;
  std::int64_t bytes = 0;  // negative when freed
  std::int64_t address = 0;
  Index process = 0;
  Index device = 0;
  Index call = kNone;
};

// A framework's own allocator on one GPU. The origins' frames are the trace's.
struct TensorHistory {
  Index process = 0;
  Index device = 0;
  std::vector<TensorState> states;
};

struct GpuReading {
  Nanos time = 0;
  std::optional<double> celsius, watts, clock_mhz, memory_used, processes;
  std::optional<std::uint64_t> throttle_reasons;
  std::optional<double> sm_active, tensor_active, dram_active, fp32_active, busy;  // 0 to 1
};

struct CpuReading {
  Nanos time = 0;
  double cores = 0;
  double idle_cores = 0;
};

struct Device {
  std::int64_t number = 0;  // as the program counts
  std::string name;
  std::optional<std::int64_t> multiprocessors, memory_bytes, compute_major, compute_minor;
  double clock_hz = 0, memory_bytes_per_s = 0;  // 0 where unknown
  std::vector<GpuReading> readings;
};

struct Thread {
  Index process = 0;
  std::int64_t id = 0;
};

// A process's place in a distributed job.
struct Rank {
  std::optional<std::int64_t> number, world_size;
  std::string host;
};

// A time in which a process was traced, where it was not traced throughout.
struct TracedWindow : Interval {
  Index process = 0;
  bool from_start = false;  // it began as CUDA did
  bool to_exit = false;     // it lasted until the process ended
};

// A time between capture windows, for which a process kept only totals.
struct Uncaptured : Interval {
  Index process = 0;
  std::int64_t activities = 0;
  Nanos busy = 0;  // of its busiest GPU
};

// A process's work on one GPU that is not among the events.
struct GpuTotals {
  Index process = 0;
  Index device = 0;
  std::int64_t activities = 0;
  Nanos busy = 0;
  std::int64_t peak_bytes = 0;
};

// Failed calls that are not among the events.
struct FailureCount {
  Index process = 0;
  Index name = 0;
  int result = 0;
  std::int64_t count = 0;
};

struct Problem {
  ProblemKind kind = ProblemKind::note;
  std::string text;
};

enum class Framework { cuda, pytorch, jax, tensorflow, cupy };

// What is known only where gpuwhy ran the program itself.
struct Run {
  std::string command;
  std::string host;
  bool driver_missing = false;
  std::optional<std::string> visible_devices;
  std::vector<std::pair<std::string, std::string>> diagnosis;  // doctor's ids and words
  std::optional<int> exit_code, exit_signal;
  Nanos wall_time = 0;
  int cuda_processes = 0;
  bool uses_pytorch = false;
  bool outlasted_plan = false;  // it ran past --duration, if only just
  bool went_on = false;         // the recording was over before the program
  bool attached = false;
  bool asked_steps = false;  // by --steps
  std::string asked_range;
};

// The share of the host's dispatch time that the profiler itself took, up to a limit per launch.
struct ProfilerCost {
  double share = 0;
  Nanos limit = 0;
};

// The name of the slice that marks the window in an exported timeline.
constexpr const char* kAnalysedWindow = "analysed window";
// How the name of a range that marks a step starts.
constexpr std::string_view kStepMarker = "ProfilerStep#";

// How much of the GPU's work a trace shows.
enum class Detail {
  traced,
  light,    // its activities have only their launch's time, and no duration to speak of
  outside,  // it has none, and no calls
};

// What a trace shares with any part of it.
struct TraceSetting {
  Interval span;  // where the timeline is known to be whole
  std::optional<Run> run;
  Framework framework = Framework::cuda;
  Detail detail = Detail::traced;
  ProfilerCost profiler_cost;
  bool covers_start = false;  // the span opens before the program's first GPU work
  bool stacks_are_sampled = false;
  bool incomplete = false;   // GPU work may be missing
  bool cut_short = false;    // the file was damaged, and the span is what is left
  bool mostly_lost = false;  // and that is known to be less than half
  bool is_from_amd = false;
  bool only_memory = false;  // a snapshot, which says nothing of the GPU's work
  // A process that started CUDA and ended before any kernel of its own had been written.
  std::optional<std::string> ended_unflushed;

  std::vector<std::string> names;  // valid UTF-8; the first is empty
  std::vector<Device> devices;
  std::vector<Thread> threads;
  std::vector<Index> stream_processes;
  Index process_count = 1;
  std::map<Index, Rank> ranks;  // by process, where known

  std::vector<Frame> frames;
  std::vector<Scope> scopes;
  std::vector<std::vector<HloInstruction>> xla_modules;  // each in the order in which it runs
  std::vector<Interval> labelling;    // where a recording has scopes, in any process
  std::vector<Interval> suspensions;  // of any process
  std::vector<CpuReading> cpu;
  std::vector<Problem> problems;

  Index stream_count() const { return size_of(stream_processes); }
  Index process_of(const GpuActivity& activity) const { return stream_processes[activity.stream]; }
};

class StoredEvents;

// Times count from the first event, and each vector of events is sorted by time.
struct Trace : TraceSetting {
  std::vector<GpuActivity> activities;
  std::vector<Call> calls;
  std::vector<Range> ranges;
  std::vector<Sample> samples;
  std::vector<MemoryChange> memory;

  std::optional<std::vector<TracedWindow>> traced_windows;
  std::vector<Uncaptured> uncaptured;
  std::vector<GpuTotals> totals;
  std::vector<FailureCount> failures;
  std::vector<TensorHistory> tensors;
  std::map<Index, std::set<Index>> untimed_kernels;  // their names, by process

  // Set for a recording too large to hold. The events above are then only an outline: the first of
  // each kernel, labelled launches, failed calls and allocations. A Slicer loads the rest, a part
  // at a time.
  std::shared_ptr<const StoredEvents> stored;
  // The light level's part of the same recording, where that is only the lead-in.
  std::shared_ptr<const Trace> lead_in;
};

inline bool is_from_graph(const Trace& trace, const GpuActivity& activity) {
  return activity.call != kNone && trace.calls[activity.call].kind == CallKind::graph_launch;
}

}  // namespace gpuwhy
