#include "profiler/analysis/classify/stacks.hpp"

#include <map>

#include "base/strings.hpp"

namespace gpuwhy {
namespace {

// What one function says, wherever it is called from.
struct Roles {
  explicit Roles(const FrameNames& frame, const FrameNames& caller)
      : users(is_users_code(frame)),
        wrapper(!users && is_wrapper(frame)),
        named_as_input(is_named_as_input(frame.function)),
        own{.reading = is_reading_data(frame),
            .saving = is_saving_data(frame),
            .communicating = is_communicating(frame),
            .waits_for_workers = waits_for_loader_workers(frame),
            .starts_workers = starts_loader_workers(frame),
            .empties_cache = contains_any(frame.function, {"empty_cache", "emptyCache"}),
            .in_data_loader = is_in_data_loader(frame),
            .in_model = runs_model(frame),
            .in_backward = runs_backward(frame),
            .in_optimiser = runs_optimiser(frame),
            .builds_model = builds_model(frame),
            .evaluating = is_named_as_evaluation(frame.function),
            .generating = is_named_as_generation(frame.function),
            .in_server = users && is_named_as_server(frame.function),
            .task = task_of(frame, caller)} {}

  bool users, wrapper, named_as_input;
  StackFacts own;
};

// The outermost task holds, as a compiler also imports and writes.
HostTask task_under(const StackFacts& outer, HostTask own) {
  if (outer.task == HostTask::writing && own == HostTask::checkpoint) return own;
  // An event loop is idle only while it calls nothing.
  if (outer.task != HostTask::none && outer.task != HostTask::serving) return outer.task;
  const bool is_loaders =
      outer.reading && own != HostTask::starting_workers && own != HostTask::collecting;
  return is_loaders ? HostTask::none : own;
}

void add_frame(const StackFacts& own, StackFacts& stack) {
  stack.task = task_under(stack, own.task);
  stack.saving = stack.saving || (!stack.reading && own.saving);
  for (const auto fact :
       {&StackFacts::reading, &StackFacts::communicating, &StackFacts::waits_for_workers,
        &StackFacts::starts_workers, &StackFacts::empties_cache, &StackFacts::in_data_loader,
        &StackFacts::in_model, &StackFacts::in_backward, &StackFacts::in_optimiser,
        &StackFacts::builds_model, &StackFacts::evaluating, &StackFacts::generating,
        &StackFacts::in_server}) {
    stack.*fact = stack.*fact || own.*fact;
  }
}

TimeSet host_page_faults(const Trace& trace) {
  // The thread also waits while the driver unmaps and maps the pages.
  constexpr Nanos kAroundMigration = 2 * kMillisecond;
  std::vector<Interval> faults;
  for (const GpuActivity& activity : trace.activities) {
    if (activity.is_page_fault() && activity.kind == ActivityKind::to_host)
      faults.push_back({activity.start - kAroundMigration, activity.end + kAroundMigration});
  }
  return TimeSet(std::move(faults));
}

}  // namespace

Stacks::Stacks(const Trace& trace)
    : trace_(trace), facts_(1), named_as_input_(1), samples_by_thread_(trace.threads.size()) {
  host_page_faults_ = host_page_faults(trace);
  // DistributedDataParallel waits for its gradients inside backward(), where no frame shows it.
  const bool waits_in_backward =
      trace.stacks_are_sampled && std::ranges::any_of(trace.ranks, [](const auto& rank) {
        return rank.second.world_size.value_or(0) > 1;
      });
  std::map<std::array<Index, 4>, Roles> known;
  for (Index frame = 0; frame < size_of(trace.frames); ++frame) {
    const Frame& place = trace.frames[frame];
    const Index parent = place.parent;
    const Index callers_file = parent != kNone ? trace.frames[parent].file : 0;
    const Roles& roles =
        known
            .try_emplace({place.function, place.file, place.binary, callers_file}, names(frame),
                         FrameNames{.file = trace.names[callers_file]})
            .first->second;
    StackFacts stack = facts(parent);
    bool named = named_as_input_[parent + 1];
    if (roles.users) {
      stack.user_frame = frame;
      stack.library_frame = kNone;
      stack.communicating = false;
      named = roles.named_as_input;
    } else if (place.function != 0 &&
               (stack.library_frame == kNone || wrappers_[stack.library_frame])) {
      stack.library_frame = frame;
      named = named || (place.file == 0 && roles.named_as_input);
    }
    add_frame(roles.own, stack);
    stack.communicating = stack.communicating || (waits_in_backward && roles.own.in_backward);
    shows_data_loader_ = shows_data_loader_ || stack.in_data_loader;
    facts_.push_back(stack);
    named_as_input_.push_back(named);
    wrappers_.push_back(roles.wrapper);
  }
  for (Index sample = 0; sample < size_of(trace.samples); ++sample) {
    samples_by_thread_[trace.samples[sample].thread].push_back(sample);
  }
  first_call_.assign(trace.threads.size(), trace.span.end);
  for (const Call& call : trace.calls)
    first_call_[call.thread] = std::min(first_call_[call.thread], call.start);
  choose_speakers();
}

void Stacks::choose_speakers() {
  std::vector<Nanos> user_time(trace_.threads.size());
  std::vector<Nanos> listening(trace_.threads.size());
  for (const Sample& sample : trace_.samples) {
    if (facts(sample.frame).user_frame == kNone) continue;
    user_time[sample.thread] += sample.duration();
    if (facts(sample.frame).task == HostTask::serving)
      listening[sample.thread] += sample.duration();
    last_user_activity_ = trace_.stacks_are_sampled ? sample.start : sample.end;
  }
  // A program may be all library code, as with `python -m`.
  const auto rank = [&](Index thread) {
    return std::pair(user_time[thread], samples_by_thread_[thread].size());
  };
  driver_.assign(trace_.process_count, kNone);
  for (Index thread = 0; thread < size_of(trace_.threads); ++thread) {
    for (Index* best : {&driver_[trace_.threads[thread].process], &busiest_thread_}) {
      if (*best == kNone || rank(thread) > rank(*best)) *best = thread;
    }
  }
  for (Index thread = 0; thread < size_of(trace_.threads); ++thread) {
    const Index main = driver_[trace_.threads[thread].process];
    const bool speaks = user_time[main] > 0
                            ? user_time[thread] * 20 > user_time[main] - listening[main]
                            : !samples_by_thread_[thread].empty();
    speaker_.push_back(speaks ? thread : main);
  }
}

FrameNames Stacks::names(Index frame) const {
  const Frame& place = trace_.frames[frame];
  return {trace_.names[place.function], trace_.names[place.file], trace_.names[place.binary]};
}

Cause Stacks::cause_of(const Sample& sample) const {
  const StackFacts& stack = facts(sample.frame);
  if (stack.communicating) return Cause::collective;
  // A page fault in managed memory puts a thread in the same state as a read does.
  const bool is_on_disk =
      sample.state == ThreadState::disk && !host_page_faults_.holds(sample.start);
  const bool reads = stack.reading || named_as_input_[sample.frame + 1] || is_on_disk;
  return reads && !stack.saving ? Cause::input : Cause::host;
}

std::span<const Index> Stacks::near(Index thread, const Interval& when) const {
  if (thread == kNone) return {};
  const auto& own = samples_by_thread_[speaker_[thread]];
  // Before a thread exists, it is the main one that keeps the GPU waiting.
  const bool exists =
      !own.empty() && trace_.samples[own.front()].start < std::min(when.end, first_call_[thread]);
  const auto& samples = exists || when.start >= first_call_[thread]
                            ? own
                            : samples_by_thread_[driver_[trace_.threads[thread].process]];
  const auto start_of = [&](Index sample) { return trace_.samples[sample].start; };
  auto first = std::ranges::lower_bound(samples, when.start, {}, start_of);
  const auto last = std::ranges::lower_bound(first, samples.end(), when.end, {}, start_of);
  if (first != samples.begin()) --first;
  return {first, last};
}

}  // namespace gpuwhy
