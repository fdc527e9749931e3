#include "profiler/analysis/merge/join_phases.hpp"

#include <fmt/format.h>

#include <map>

#include <utility>
#include "base/error.hpp"
#include "base/strings.hpp"
#include "profiler/analysis/phases/events.hpp"
#include "profiler/analysis/rules/summary.hpp"
#include "profiler/analysis/rules/task_advice.hpp"

namespace gpuwhy {
namespace {

// A single stretch must be this long, and this many times the loops, to outweigh them.
constexpr double kLongStretch = 2.0 * kSecond;
constexpr double kTimesTheLoops = 3;

bool has_gemms(const Report& phase) {
  return std::ranges::any_of(
      phase.kernels, [](const KernelRow& row) { return is_gemm(classify_kernel(row.name)); });
}

// Beside training, a model that runs with no update is being evaluated, unless it comes first and
// runs more often, as rollouts do.
void name_phases(std::vector<Report>& phases) {
  const auto training = std::ranges::find(phases, PhaseKind::training, &Report::kind);
  std::map<PhaseKind, int> seen;
  for (Report& phase : phases) {
    if (phase.kind == PhaseKind::steps && training != phases.end() && has_gemms(phase)) {
      const bool feeds_it = &phase < &*training && phase.steps_in_run() > training->steps_in_run();
      phase.kind = feeds_it ? PhaseKind::inference : PhaseKind::evaluation;
    }
    const int number = ++seen[phase.kind];
    phase.phase =
        std::string(words_of(phase.kind).name) + (number > 1 ? fmt::format("-{}", number) : "");
  }
}

const Report& main_phase(const std::vector<Report>& phases) {
  const Report* loop = longest_loop(phases);
  double loops = 0;
  for (const Report& phase : phases) loops += is_loop(phase.kind) ? phase.phase_time() : 0;
  // Whoever marked the steps wants to know about those.
  if (loop != nullptr && loop->window.steps && loop->window.steps->from_markers && !loop->run)
    return *loop;
  const Report* main = loop;
  for (const Report& phase : phases) {
    const bool is_work = phase.kind == PhaseKind::no_loop || phase.kind == PhaseKind::checkpoint ||
                         phase.kind == PhaseKind::other;
    // What is left over is of many kinds, and holds the steps that were set aside too.
    const double recurring = phase.kind == PhaseKind::other ? 2 * loops : loops;
    const double least = loop == nullptr || recurs(phase.window) || phase.stands_for
                             ? recurring
                             : std::max(kLongStretch, kTimesTheLoops * loops);
    if (is_work && phase.phase_time() > least &&
        (main == nullptr || phase.phase_time() > main->phase_time()))
      main = &phase;
  }
  return main != nullptr ? *main : *std::ranges::max_element(phases, {}, [](const Report& phase) {
    return shows_program(phase.kind) ? phase.phase_time() : -1;
  });
}

const Report& phase_named(const std::vector<Report>& phases, const std::string& wanted) {
  const auto found = std::ranges::find(phases, lower_case(trim(wanted)), &Report::phase);
  if (found != phases.end()) return *found;
  std::vector<std::string> names(phases.size());
  std::ranges::transform(phases, names.begin(), &Report::phase);
  throw UserError(
      fmt::format("it has no phase \"{}\". Choose from: {}.", wanted, fmt::join(names, ", ")));
}

}  // namespace

const Report* longest_loop(const std::vector<Report>& phases) {
  const Report* longest = nullptr;
  for (const Report& phase : phases) {
    if (is_loop(phase.kind) && (longest == nullptr || phase.phase_time() > longest->phase_time()))
      longest = &phase;
  }
  return longest;
}

double similarity_of_kernels(const Report& a, const Report& b) {
  const auto names_of = [](const Report& phase) {
    std::vector<std::string_view> names(phase.kernels.size());
    std::ranges::transform(phase.kernels, names.begin(), &KernelRow::name);
    std::ranges::sort(names);
    return names;
  };
  return similarity(names_of(a), names_of(b));
}

bool recurs(const Window& window) {
  return std::ranges::none_of(
      window.parts(), [&](const Interval& part) { return 2 * part.duration() > window.total(); });
}

Report join_phases(std::vector<Report> phases, const std::vector<Event>& events,
                   Framework framework, const std::string& wanted) {
  std::ranges::stable_sort(phases, {}, [](const Report& phase) { return phase.window.start(); });
  name_phases(phases);
  double job_time = 0;
  double unknown_time = 0;
  std::vector<StallRow> stalls;
  for (Report& phase : phases) {
    job_time += phase.phase_time();
    if (!shows_program(phase.kind)) unknown_time += phase.phase_time();
    const std::vector<StallRow> own = std::exchange(phase.stalls, {});
    stalls.insert(stalls.end(), own.begin(), own.end());
  }
  for (Report& phase : phases) {
    phase.job_time = job_time;
    phase.unknown_time = unknown_time;
    if (phase.summary.empty()) phase.summary = summarise(phase);
  }
  Report report = wanted.empty() ? main_phase(phases) : phase_named(phases, wanted);
  report.phases = std::move(phases);
  report.events = joined_events(events);
  advise_on_events(framework, report);
  std::ranges::sort(stalls, {},
                    [](const StallRow& row) { return std::pair(row.device, row.start); });
  report.stalls = std::move(stalls);
  if (report.has_verdict()) report.summary = summarise(report);
  return report;
}

}  // namespace gpuwhy
