// The kinds of phase that a run has, and of event that interrupts one.
#pragma once

#include <string>

#include "profiler/report/cause.hpp"

namespace gpuwhy {

enum class PhaseKind {
  start_up,
  compiling,
  training,
  evaluation,
  inference,
  prefill,
  decode,
  steps,
  no_loop,
  checkpoint,
  waiting,
  labelling,
  other,
  shutdown,
  suspended,
  untraced
};

struct PhaseWords {
  PhaseKind kind;
  std::string_view name;    // fixed, for JSON and --phase
  std::string_view colour;  // of the web page's palette
};

// In the order of PhaseKind.
constexpr auto kPhaseKinds = std::to_array<PhaseWords>({
    {PhaseKind::start_up, "start-up", "grey"},
    {PhaseKind::compiling, "compiling", "yellow"},
    {PhaseKind::training, "training", "green"},
    {PhaseKind::evaluation, "evaluation", "blue"},
    {PhaseKind::inference, "inference", "teal"},
    {PhaseKind::prefill, "prefill", "purple"},
    {PhaseKind::decode, "decode", "green"},
    {PhaseKind::steps, "steps", "green"},
    {PhaseKind::no_loop, "run", "teal"},
    {PhaseKind::checkpoint, "checkpoint", "pink"},
    {PhaseKind::waiting, "waiting", "orange"},
    {PhaseKind::labelling, "labelling", "purple"},
    {PhaseKind::other, "other", "red"},
    {PhaseKind::shutdown, "shutdown", "grey"},
    {PhaseKind::suspended, "suspended", "grey"},
    {PhaseKind::untraced, "untraced", "grey"},
});
static_assert(kPhaseKinds.size() == static_cast<std::size_t>(PhaseKind::untraced) + 1 &&
              std::ranges::is_sorted(kPhaseKinds, {}, &PhaseWords::kind));

constexpr const PhaseWords& words_of(PhaseKind kind) {
  return kPhaseKinds[static_cast<std::size_t>(kind)];
}

constexpr bool is_loop(PhaseKind kind) {
  return kind >= PhaseKind::training && kind <= PhaseKind::steps;
}

// The other phases say nothing of how the program uses the GPU.
constexpr bool shows_program(PhaseKind kind) { return kind < PhaseKind::suspended; }

enum class EventKind {
  warm_up,
  imports,
  compiling,
  checkpoint,
  writing,
  collecting,
  starting_workers,
  input,
  stall,
  copy,
  gpu_work,
  backlog
};

struct EventWords {
  EventKind kind;
  std::string_view id;     // fixed, for JSON
  std::string_view label;  // for people
  Cause cause;
};

// In the order of EventKind.
constexpr auto kEventKinds = std::to_array<EventWords>({
    {EventKind::warm_up, "warm-up", "warm-up", Cause::startup},
    {EventKind::imports, "imports", "imports", Cause::startup},
    {EventKind::compiling, "compiling", "compiling and loading GPU code", Cause::host},
    {EventKind::checkpoint, "checkpoint", "a checkpoint", Cause::host},
    {EventKind::writing, "writing", "writing files", Cause::host},
    {EventKind::collecting, "garbage-collection", "garbage collection", Cause::host},
    {EventKind::starting_workers, "loader-restart", "starting and stopping the loader's workers",
     Cause::input},
    {EventKind::input, "input", "a wait for input", Cause::input},
    {EventKind::stall, "stall", "other host work", Cause::host},
    {EventKind::copy, "copy", "a copy", Cause::copy},
    {EventKind::gpu_work, "gpu-work", "other GPU work", Cause::gpu},
    {EventKind::backlog, "backlog", "work queued before the first step", Cause::gpu},
});
static_assert(kEventKinds.size() == static_cast<std::size_t>(EventKind::backlog) + 1 &&
              std::ranges::is_sorted(kEventKinds, {}, &EventWords::kind));

constexpr const EventWords& words_of(EventKind kind) {
  return kEventKinds[static_cast<std::size_t>(kind)];
}

}  // namespace gpuwhy
