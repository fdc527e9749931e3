#include "profiler/analysis/phases/compile_time.hpp"

#include <unordered_set>
#include <utility>

#include "profiler/analysis/phases/launch_sequence.hpp"

namespace gpuwhy {
namespace {

// For each thread of the main timeline, a running sum of its kernels' hashed names.
class ThreadLaunches {
 public:
  explicit ThreadLaunches(const DependencyGraph& graph) : sums_(graph.trace.threads.size()) {
    for (const Index index : graph.schedule.timelines[0].actions) {
      const Action& action = graph.schedule.actions[index];
      if (action.thread == kNone) continue;
      std::vector<Sum>& sums = sums_[action.thread];
      sums.push_back({action.start, sums.empty() ? 0 : sums.back().content});
      for (const Index issued : graph.schedule.activities_of(action)) {
        const GpuActivity& activity = graph.trace.activities[issued];
        if (activity.is_kernel()) sums.back().content += scrambled(activity.name);
      }
    }
  }

  bool is_main(Index thread) const { return !sums_[thread].empty(); }
  // Zero where there is no kernel.
  std::uint64_t content(Index thread, const Interval& when) const {
    return before(thread, when.end) - before(thread, when.start);
  }

 private:
  struct Sum {
    Nanos time;
    std::uint64_t content;
  };

  std::uint64_t before(Index thread, Nanos time) const {
    const auto next = std::ranges::lower_bound(sums_[thread], time, {}, &Sum::time);
    return next == sums_[thread].begin() ? 0 : std::prev(next)->content;
  }

  std::vector<std::vector<Sum>> sums_;
};

}  // namespace

TimeSet time_compiling(const DependencyGraph& graph) {
  const Trace& trace = graph.trace;
  const auto compiles = [&](const Sample& sample) {
    return graph.stacks.facts(sample.frame).task == HostTask::compiling;
  };
  std::vector<Interval> parts;
  std::ranges::copy_if(trace.samples, std::back_inserter(parts), compiles);
  if (parts.empty() || !trace.stacks_are_sampled) return TimeSet(std::move(parts));

  // From each such sample to the thread's next, if that is one too.
  const ThreadLaunches launches(graph);
  std::vector<std::pair<Interval, std::uint64_t>> between;
  std::unordered_set<std::uint64_t> own_work;
  std::vector<const Sample*> last(trace.threads.size());
  for (const Sample& sample : trace.samples) {
    const Sample* before = std::exchange(last[sample.thread], &sample);
    if (before == nullptr || !launches.is_main(sample.thread)) continue;
    const Interval when{before->start, sample.start};
    const std::uint64_t content = launches.content(sample.thread, when);
    if (compiles(*before) && compiles(sample)) {
      between.emplace_back(when, content);
    } else if (content != 0) {
      own_work.insert(content);
    }
  }
  // A short step can fall between two samples. It launches just what the others do.
  parts.clear();
  for (const auto& [when, content] : between) {
    if (!own_work.contains(content)) parts.push_back(when);
  }
  return TimeSet(std::move(parts));
}

}  // namespace gpuwhy
