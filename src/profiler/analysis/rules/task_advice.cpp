#include "profiler/analysis/rules/task_advice.hpp"

#include "profiler/analysis/rules/estimates.hpp"

namespace gpuwhy {
namespace {

using RuleAndAdvice = std::pair<std::string_view, std::string>;

RuleAndAdvice advice_for(const Event& event, Framework framework) {
  switch (event.kind) {
    case EventKind::compiling:
      return event.count >= 3
                 ? RuleAndAdvice{"recompilation", phrase_for(framework, kRecompilingAdvice)}
                 : RuleAndAdvice{"compile-cache", phrase_for(framework, kCompileCacheAdvice)};
    case EventKind::checkpoint:
    case EventKind::writing:
      return {"background-saving", std::string(kSavingAdvice)};
    case EventKind::collecting:
      return {"garbage-collection", std::string(kCollectingAdvice)};
    case EventKind::starting_workers:
      if (event.count == 1) break;
      return {"persistent-workers", std::string(kLoaderRestartAdvice)};
    case EventKind::input:
      return {"loader-workers", "Read ahead in the background."};
    case EventKind::stall:
      return {"host-work", phrase_for(framework, kHostWorkAdvice)};
    case EventKind::warm_up:
    case EventKind::imports:
    case EventKind::copy:
    case EventKind::gpu_work:
    case EventKind::backlog:
      break;
  }
  return {};
}

}  // namespace

Change without_host_work(const Evidence& seen, const TimeSet& time) {
  return with_warm_caches(
      seen, Cause::host,
      {{.skipped = time},
       {under_load({.skipped = time}), {.host_factor = 0.1}, {.host_factor = 0, .skipped = time}}});
}

void advise_on_events(Framework framework, Report& report) {
  constexpr double kNotableShare = 0.05;
  const double job = report.known_time();
  // Start-up does not grow with the job, so it should not make a recurring cost look small.
  const double running =
      job - report.time_in(PhaseKind::start_up) - report.time_in(PhaseKind::shutdown);
  for (Event& event : report.events) {
    const double least = event.count > 2 ? kNotableShare * running : 4 * kNotableShare * job;
    if (event.time < least) continue;
    std::tie(event.rule, event.advice) = advice_for(event, framework);
  }
}

}  // namespace gpuwhy
