#include "profiler/analysis/phases/events.hpp"

#include <map>

#include "profiler/analysis/numbers.hpp"

namespace gpuwhy {
namespace {

constexpr Nanos kShortestEvent = 2 * kMillisecond;

std::optional<EventKind> event_of(HostTask task) {
  switch (task) {
    case HostTask::importing:
      return EventKind::imports;
    case HostTask::compiling:
      return EventKind::compiling;
    case HostTask::checkpoint:
      return EventKind::checkpoint;
    case HostTask::writing:
      return EventKind::writing;
    case HostTask::collecting:
      return EventKind::collecting;
    case HostTask::starting_workers:
      return EventKind::starting_workers;
    case HostTask::none:
    case HostTask::serving:
    case HostTask::receiving:
      break;
  }
  return std::nullopt;
}

// The others strike at any line, so only their worst one is given.
bool is_told_apart_by_line(EventKind kind) {
  return kind >= EventKind::checkpoint && kind != EventKind::collecting;
}

class EventFinder {
 public:
  EventFinder(const DependencyGraph& graph, const HostTasks& tasks)
      : graph_(graph), tasks_(tasks) {}

  // `usual` is what the steps in the stretch would have taken anyway.
  void add_stretch(const Interval& stretch, const Interval& work, Nanos usual, bool warms_up) {
    std::map<EventKind, Lines> named;
    Lines input, host;
    Nanos in_tasks = 0;
    for (const HostSpan& span : tasks_.spans_in(stretch)) {
      const Index frame = place_of(span.stack);
      if (const auto kind = event_of(span.task)) {
        named[*kind].add(frame, span.overlap(*kind == EventKind::compiling ? stretch : work));
        in_tasks += span.overlap(work);
      } else if (graph_.stacks.facts(span.stack).waits_for_workers &&
                 named.contains(EventKind::starting_workers)) {
        named[EventKind::starting_workers].add(frame, span.overlap(work));
        in_tasks += span.overlap(work);
      } else {
        (span.cause == Cause::input ? input : host).add(frame, span.overlap(work));
      }
    }
    for (const auto& [kind, lines] : named) {
      if (kind != EventKind::writing || lines.times.empty()) {
        add(kind, stretch.start, lines.total, lines.worst());
        continue;
      }
      // Each line writes a file of its own.
      for (const auto& [frame, time] : lines.times) add(kind, stretch.start, time, frame);
    }

    const Nanos excess = work.duration() - usual - in_tasks;
    if (excess < kShortestEvent) return;
    if (warms_up) return add(EventKind::warm_up, work.start, excess, host.worst());
    Lines kernels, copies;
    add_gpu_work(work, kernels, copies);
    kernels.total -= usual;
    const std::array<std::pair<EventKind, const Lines*>, 4> parts{
        {{EventKind::stall, &host},
         {EventKind::input, &input},
         {EventKind::copy, &copies},
         {EventKind::gpu_work, &kernels}}};
    const auto& [kind, lines] =
        *std::ranges::max_element(parts, {}, [](auto& part) { return part.second->total; });
    add(kind, work.start, excess, lines->worst());
  }

  const std::vector<Event>& events() const { return events_; }

 private:
  // In a stripped program, a system library's function may be another thread's idle wait.
  Index place_of(Index stack) const {
    const Index frame = graph_.classes.shown_frame(stack);
    const bool is_systems = frame != kNone && !graph_.stacks.names(frame).binary.empty() &&
                            graph_.stacks.facts(stack).user_frame == kNone;
    return is_systems ? kNone : frame;
  }

  struct Lines {
    std::map<Index, Nanos> times;
    Nanos total = 0;

    void add(Index frame, Nanos time) {
      if (frame != kNone && time > 0) times[frame] += time;
      total += time;
    }
    Index worst() const {
      const auto most =
          std::ranges::max_element(times, {}, [](auto& entry) { return entry.second; });
      return most != times.end() ? most->first : kNone;
    }
  };

  void add_gpu_work(const Interval& when, Lines& kernels, Lines& copies) const {
    const auto& all = graph_.trace.activities;
    for (auto one = std::ranges::lower_bound(all, when.start, {}, &GpuActivity::start);
         one != all.end() && one->start < when.end; ++one) {
      const Index frame = one->call != kNone ? graph_.classes.frame_of_call(one->call) : kNone;
      (one->is_transfer() ? copies : kernels).add(frame, one->overlap(when));
    }
  }

  void add(EventKind kind, Nanos start, Nanos time, Index frame) {
    if (time < kShortestEvent) return;
    events_.push_back({kind, 1, static_cast<double>(time), start});
    if (frame != kNone) events_.back().place = graph_.classes.place_of(frame);
  }

  const DependencyGraph& graph_;
  const HostTasks& tasks_;
  std::vector<Event> events_;
};

}  // namespace

std::vector<Event> find_events(const DependencyGraph& graph, const HostTasks& tasks,
                               const TimeSet& rest, const std::vector<RareStep>& rare,
                               const Interval& work) {
  EventFinder finder(graph, tasks);
  auto step = rare.begin();
  for (const Interval& stretch : rest.parts()) {
    Nanos usual = 0;
    bool warms_up = false;
    for (; step != rare.end() && step->end <= stretch.end; ++step) {
      usual += step->typical;
      warms_up = warms_up || step->warms_up;
    }
    // A pause may cut a step in two.
    if (step != rare.end() && step->start < stretch.end) {
      usual += std::min(step->typical, step->overlap(stretch));
      warms_up = warms_up || step->warms_up;
    }
    const Nanos start = std::clamp(work.start, stretch.start, stretch.end);
    finder.add_stretch(stretch, {start, std::clamp(work.end, start, stretch.end)}, usual, warms_up);
  }
  return joined_events(finder.events());
}

std::vector<Event> joined_events(const std::vector<Event>& events) {
  std::vector<Event> longest_first = events;
  std::ranges::stable_sort(longest_first, std::greater{}, &Event::time);
  std::map<std::tuple<EventKind, std::string, int>, Event> rows;
  for (const Event& event : longest_first) {
    const Place place = is_told_apart_by_line(event.kind) ? event.place.value_or(Place{}) : Place{};
    const auto [entry, added] = rows.try_emplace({event.kind, place.file, place.line}, event);
    if (added) continue;
    Event& row = entry->second;
    row.count += event.count;
    row.time += event.time;
    row.first = std::min(row.first, event.first);
  }
  return ranked(rows, &Event::time);
}

}  // namespace gpuwhy
