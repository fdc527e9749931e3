// The records of a .gpuwhy file; docs/file-format.md describes the container.
//
// Released files must open for ever: never renumber a tag or an enumerator, and add fields only at
// the end, with 0 meaning "not recorded". The first `kDeltas` fields are stored as differences from
// the previous record of the same tag in the chunk.
#pragma once

#include <cstdint>

namespace gpuwhy::rec {

using Field = std::int64_t;
using TextId = Field;  // 0 is the empty text

template <int Tag, int Deltas = 1>
struct Record {
  static constexpr int kTag = Tag;
  static constexpr int kDeltas = Deltas;
};

constexpr int kSourceTag = 1;
constexpr int kTextTag = 2;
constexpr int kTagLimit = 64;

enum class Driver : Field { unknown, present, missing };

enum class Attachment : Field { none, standby, outside };

// gpuwhy started the command, or attached to it.
struct Launch : Record<3> {
  Field time;
  TextId command, host;
  Field unix_seconds;
  Driver driver;
  TextId visible_devices;  // "=" and the value of CUDA_VISIBLE_DEVICES, where it was set
  Field wall_clock_offset;
  Field rank, world_size;  // a world of 0 outside a distributed job
  Field delay, duration, sample;
  Attachment attachment;
  Field steps;
  TextId range;
  Field light;  // that level was asked for, or stands in if the steps or the range never come
};

struct Exit : Record<4> {
  Field time, code, signal;
};

// The recorder was loaded into a process, by CUDA or by NVTX.
struct Process : Record<5> {
  Field time, pid;
  TextId name, host;
  Field wall_clock_offset;
};

// This process is being recorded.
struct Attach : Record<6> {
  Field time, cupti_version, driver_version;
  TextId library;
  Field rank, world_size;
  Field chooses_calls;  // even where tracing starts late
};

// The process exited normally and everything before this is complete.
struct End : Record<7> {
  Field time;
};

enum class ProblemKind : Field {
  note,          // weakens the report, but the timeline stands
  not_recorded,  // a process may have used the GPU unseen
  stopped,       // nothing is known of this process after `time`, or after its part if that is 0
  no_stacks,     // stacks could not be sampled
};

struct Problem : Record<8> {
  Field time;
  ProblemKind kind;
  TextId text;
};

struct Loss : Record<9> {
  Field time, events;
  TextId untimed_kernel;  // if they are runs of one kernel that got no times, as after a crash
};

struct Device : Record<10, 0> {
  Field ordinal;
  TextId name, uuid;
  Field multiprocessors, memory_bytes, compute_major, compute_minor;
  Field clock_khz, memory_khz, bus_bits;
};

enum class ActivityKind : Field { kernel, set, to_device, to_host, on_device, between_devices };
enum class HostMemory : Field { unknown, pageable, pinned, managed };

struct GpuActivity : Record<11, 2> {
  Field start, correlation, duration;
  ActivityKind kind;
  Field device, stream;
  TextId name;
  Field size;  // blocks for a kernel, else bytes
  HostMemory host_memory;
};

struct Call : Record<12, 2> {
  Field start, correlation, duration, thread;
  TextId name;
  Field result;
};

// The stream and the event that a call recorded or waited for; 0 for none.
struct CallTarget : Record<13> {
  Field correlation, stream, event;
};

struct Range : Record<14> {
  Field start, duration, thread;
  TextId name;
};

// Device memory was allocated, or freed if `bytes` is negative.
struct Memory : Record<15, 3> {
  Field time, correlation, address, device, bytes;
};

// CUPTI held nothing back: all GPU work launched before `time` is in the file.
struct Complete : Record<16> {
  Field time;
};

// One frame of a stack. Stacks share their outer frames through `parent`; 0 is no frame.
struct Frame : Record<17> {
  Field id, parent;
  TextId function, file;  // `file` is the binary where there is no debug info
  Field line;
  TextId binary;  // empty for Python
};

// The file of a frame that stands for Python's garbage collector at work.
constexpr const char* kGarbageCollectorFile = "<gc>";

// How the function of a frame that stands for a PyTorch module starts. Its class follows.
constexpr const char* kModuleFrame = "nn.Module: ";

enum class ThreadState : Field { unknown, running, blocked, disk, runnable };

struct Sample : Record<18> {
  Field time, thread, frame;
  ThreadState state;
  Field period;  // microseconds that this sample stands for
};

struct CallSite : Record<19> {
  Field correlation, frame;
};

// A library that shows which framework the program uses.
struct Library : Record<20, 0> {
  TextId name;
};

// NVML's readings, each plus one so that 0 means unknown. Activities are in percent.
struct GpuReading : Record<21> {
  Field time;
  TextId uuid;
  Field celsius, milliwatts, clock_mhz, throttle_reasons, memory_used, processes;
  Field sm_active, tensor_active, dram_active, fp32_active;
  Field busy;  // the time in which any kernel ran
};

// Use of the cores that the program may run on, since the previous reading, in hundredths of a
// core.
struct CpuReading : Record<22> {
  Field time, cores, idle;
};

// The next two live only in a .stacks file, which never enters a recording: raw stack memory may
// hold secrets. A `Blob` record comes just before each and holds its bytes.
constexpr int kBlobTag = 23;

// The blob is the file-backed lines of /proc/PID/maps.
struct Mappings : Record<24> {
  Field time;
};

// The blob is the stack from `sp` up. It is a CallSite if it has a correlation, else a Sample.
struct RawStack : Record<25> {
  Field time, thread, correlation;
  ThreadState state;
  Field period, pc, sp, frame_pointer, link;
};

enum class TracingChange : Field {
  off,
  on,
  on_from_start,
  light,         // until the next change
  end_of_range,  // off, but the work that was queued by then is still reported
};

// Only where the program is not traced throughout.
struct Tracing : Record<26> {
  Field time;
  TracingChange change;
};

// In place of Exit: the recording is over and the program goes on.
struct Leave : Record<27> {
  Field time;
  Field has_ended;  // unless it ended, with a status that only its parent knows
};

// What doctor found on the machine after a run that used no GPU.
struct Diagnosis : Record<28, 0> {
  TextId id, text;
};

// A time between capture windows, in which the process was traced but only totals were kept.
struct Uncaptured : Record<29> {
  Field start, duration;
};

// What one GPU did in the process's last Uncaptured.
struct Totals : Record<30, 0> {
  Field device, activities, busy;
  Field peak_bytes;  // the most that the process had allocated
};

// Failed calls that have no Call of their own.
struct Failures : Record<31, 0> {
  TextId name;
  Field result, count;
};

// What a launch was for. Launches of one call of an operator share `invocation`. `inputs` is as
// operator_inputs.hpp spells it. In the backward pass, `frame` is the forward operator's stack.
struct Label : Record<32, 2> {
  Field correlation, invocation;
  TextId name, inputs;
  Field frame, backward;
  Field module;  // of XLA, where this launches one of its CUDA graphs
};

// A time in which launches were labelled, and so were slower.
struct Labelling : Record<33> {
  Field start, duration;
};

// What a framework's own allocator held at its fullest in one period, or as it failed to find
// `requested` bytes. `floor` is the least that was allocated in the period.
struct TensorTotals : Record<34> {
  Field time, device, allocated, reserved, floor, requested;
};

// One stack's part of the last TensorTotals. It stands until a later one replaces it.
struct TensorHolding : Record<35, 0> {
  Field frame, backward, bytes, count, floor;
};

// One of a module's HLO instructions. They come in the order in which they first ran.
struct Instruction : Record<36, 0> {
  Field module;
  TextId name, path, inputs;
  Field frame, is_library;
};

// What a call at the light level gave the GPU to do. Its times are only the call's end.
struct Queued : GpuActivity {
  static constexpr int kTag = 37;
};

// A time in which the whole process stood still, as after Ctrl+Z. These may overlap.
struct Suspension : Record<38> {
  Field start, duration;
};

// How the name starts that a launch is given where no kernel's is known.
constexpr const char* kUnnamedLaunch = "(launch ";

}  // namespace gpuwhy::rec
