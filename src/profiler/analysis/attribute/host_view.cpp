#include "profiler/analysis/attribute/host_view.hpp"

#include <set>

#include "profiler/analysis/graph/gaps.hpp"
#include "profiler/analysis/numbers.hpp"
#include "profiler/trace/inferred_work.hpp"
#include "profiler/trace/slicer.hpp"

namespace gpuwhy {
namespace {

// No framework takes longer over a launch. The rest of a model's time is work on the CPU.
constexpr Nanos kSlowestLaunch = 50 * kMicrosecond;

// Not a wait for an event, which is how a program keeps some work queued. Freeing waits for all.
bool empties_queue(const Call& call) {
  return call.kind == CallKind::wait_device || call.kind == CallKind::wait_stream ||
         call.kind == CallKind::release || is_blocking_copy(call);
}

// From the end of a wait to the next launch.
struct EmptyQueue : Interval {
  Interval wait;
};

std::vector<EmptyQueue> find_empty_queues(const Trace& trace, const std::vector<bool>& launches,
                                          const Interval& within) {
  std::vector<EmptyQueue> found;
  const Call* wait = nullptr;
  for (const Call& call : trace.calls) {
    if (!launches[call.thread] || is_failure(call.result)) continue;
    if (wait == nullptr && empties_queue(call)) wait = &call;
    if (wait == nullptr || !issues_work(call.kind) || call.kind == CallKind::copy) continue;
    // Another thread may launch while this one waits.
    const Interval empty{wait->end, call.start};
    if (empty.duration() > 0 && empty.overlap(within) > 0) found.push_back({empty, *wait});
    wait = nullptr;
  }
  return found;
}

// Nothing tells how long such a copy holds up the kernels behind it.
bool queues_transfers(const Trace& trace, const TimeSet& window) {
  const auto work = starting_in(trace.activities, window.hull());
  return std::ranges::any_of(work, [&](const GpuActivity& activity) {
    if (!activity.is_transfer() || activity.call == kNone || !window.holds(activity.start))
      return false;
    const Index next = std::min(activity.call + 1, size_of(trace.calls) - 1);
    return !empties_queue(trace.calls[activity.call]) && !empties_queue(trace.calls[next]);
  });
}

}  // namespace

HostView::HostView(const Classification& classes, const TimeSet& window)
    : stacks_(classes.stacks), window_(window), thread_launches_(classes.trace.threads.size()) {
  const Trace& trace = classes.trace;
  std::set<std::pair<Index, Index>> queues;
  for (const GpuActivity& activity : starting_in(trace.activities, window.hull())) {
    if (!activity.is_kernel() || activity.call == kNone) continue;
    queues.insert({trace.process_of(activity), activity.device});
    thread_launches_[trace.calls[activity.call].thread] = true;
  }
  sort_calls(trace);
  take_samples();
  // With more than one GPU or process, a wait says nothing of the others' queues.
  if (queues.size() == 1) measure_empty_queue(trace);
}

void HostView::sort_calls(const Trace& trace) {
  std::vector<Interval> waits, copies, allocations, launches;
  std::vector<Nanos> gaps;
  Nanos last_end = 0;
  // By thread: whether a kernel, and whether a copy, has been queued since it last waited.
  std::vector<std::pair<bool, bool>> queued(trace.threads.size(), {true, false});
  for (const Call& call : trace.calls) {
    if (!window_.meets(call)) continue;
    // A framework's helper may wait for the GPU on the program's behalf. What else a helper does,
    // such as pinning memory, holds up no launch.
    if (!thread_launches_[call.thread]) {
      if (is_wait(call.kind) || is_blocking_copy(call)) waits.push_back(call);
      continue;
    }
    auto& [has_kernel, has_copy] = queued[call.thread];
    if (is_memory_call(call.kind)) {
      allocations.push_back(call);
    } else if (is_blocking_copy(call) || (is_wait(call.kind) && has_copy && !has_kernel)) {
      copies.push_back(call);
    } else if (issues_work(call.kind)) {
      (call.kind == CallKind::copy ? has_copy : has_kernel) = true;
      launches.push_back(call);
      gaps.push_back(call.start - last_end);
    } else {
      waits.push_back(call);
    }
    if (empties_queue(call)) {
      has_kernel = false;
      has_copy = call.kind == CallKind::copy;
    }
    last_end = call.end;
  }
  launches_ = size_of(launches);
  const Nanos longest_dispatch = dispatch_cost(gaps).limit;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (gaps[i] > 0 && gaps[i] <= longest_dispatch) launches[i].start -= gaps[i];
  }
  waiting_ = TimeSet(std::move(waits));
  copying_ = TimeSet(std::move(copies));
  allocating_ = TimeSet(std::move(allocations));
  launching_ = TimeSet(std::move(launches));
}

Cause HostView::cause_of(const Sample& sample) const {
  if (copying_.holds(sample.start)) return Cause::copy;
  if (allocating_.holds(sample.start)) return Cause::alloc;
  if (waiting_.holds(sample.start)) return Cause::sync;
  if (launching_.holds(sample.start)) return Cause::launch;
  const Cause cause = stacks_.cause_of(sample);
  const StackFacts& stack = stacks_.facts(sample.frame);
  const bool dispatches = stack.in_model || stack.in_backward || stack.in_optimiser;
  return cause == Cause::host && dispatches && launches_ > 0 ? Cause::launch : cause;
}

void HostView::take_samples() {
  std::vector<Part> whole;
  Breakdown sampled;
  for (const Interval& part : window_.parts()) {
    stacks_.during(stacks_.busiest_thread(), part, [&](const Sample& sample, Nanos weight) {
      whole.push_back({&sample, cause_of(sample), static_cast<double>(weight)});
      sampled[whole.back().cause] += whole.back().time;
    });
  }
  const double scale = share(static_cast<double>(window_.total()), sampled.total());
  // What a model's launches cannot explain of its time is host work.
  const double most = std::max(launches_ * kSlowestLaunch, static_cast<double>(launching_.total()));
  const double dispatch = std::min(1.0, share(most, scale * sampled[Cause::launch]));
  const auto add = [&](const Part& part, Cause cause, double fraction) {
    if (fraction <= 0) return;
    parts_.push_back({part.sample, cause, fraction * scale * part.time});
    seen_[cause] += parts_.back().time;
  };
  for (const Part& part : whole) {
    add(part, part.cause, part.cause == Cause::launch ? dispatch : 1);
    if (part.cause == Cause::launch) add(part, Cause::host, 1 - dispatch);
  }
}

void HostView::measure_empty_queue(const Trace& trace) {
  const std::vector<EmptyQueue> queues = find_empty_queues(trace, thread_launches_, window_.hull());
  TimeSet empty;
  for (const EmptyQueue& queue : queues) {
    empty.append(queue);
    draining_.append(queue.wait);
  }
  TimeSet rest = empty.within(window_);
  for (const auto& [cause, calls] :
       {std::pair{Cause::copy, &copying_}, {Cause::alloc, &allocating_}}) {
    with_empty_queue_[cause] = static_cast<double>(rest.within(*calls).total());
    rest = rest.minus(*calls);
  }
  // Calls are timed. Samples only divide the time between them.
  rest = rest.minus(waiting_);
  Breakdown sampled;
  for (const Part& part : parts_) {
    if (rest.holds(part.sample->start)) sampled[part.cause] += part.time;
  }
  if (sampled.total() <= 0) sampled[Cause::host] = 1;
  with_empty_queue_.add(sampled, static_cast<double>(rest.total()) / sampled.total());
  const bool has_transfers = queues_transfers(trace, window_);
  for (auto queue = queues.begin(); queue != queues.end(); ++queue) {
    const Nanos hidden = std::min(queue->wait.duration(), rest.overlap(*queue));
    const Interval later{queue->end, queue + 1 != queues.end() ? queue[1].wait.start : queue->end};
    hidden_by_waits_ += static_cast<double>(hidden);
    if (has_transfers) continue;
    ++turns_;
    hidden_later_ +=
        static_cast<double>(std::min(queue->wait.duration() - hidden, window_.overlap(later)));
  }
}

}  // namespace gpuwhy
