#include "profiler/analysis/analyse_window.hpp"

#include <fmt/format.h>

#include <numeric>
#include "base/error.hpp"
#include "base/median.hpp"
#include "base/strings.hpp"
#include "base/text.hpp"
#include "profiler/analysis/attribute/call_sites.hpp"
#include "profiler/analysis/attribute/coarse_blame.hpp"
#include "profiler/analysis/attribute/failures.hpp"
#include "profiler/analysis/attribute/locations.hpp"
#include "profiler/analysis/attribute/memory_use.hpp"
#include "profiler/analysis/attribute/scope_tables.hpp"
#include "profiler/analysis/attribute/sensors.hpp"
#include "profiler/analysis/attribute/tables.hpp"
#include "profiler/analysis/phases/divide_run.hpp"
#include "profiler/analysis/rules/estimates.hpp"
#include "profiler/analysis/rules/record_next.hpp"
#include "profiler/analysis/rules/summary.hpp"
#include "profiler/analysis/rules/verdict.hpp"

namespace gpuwhy {
namespace {

constexpr double kNotableShare = 0.1;

std::vector<OtherGpu> gpus_to_estimate(const AnalysisOptions& options) {
  std::vector<OtherGpu> gpus{parse_other_gpu("2x")};
  for (const OtherGpu& gpu : options.other_gpus) {
    if (std::ranges::find(gpus, gpu.typed, &OtherGpu::typed) == gpus.end()) gpus.push_back(gpu);
  }
  return gpus;
}

bool has_kernel_in(const Trace& trace, const TimeSet& window) {
  return std::ranges::any_of(trace.activities, [&](const GpuActivity& activity) {
    return activity.is_kernel() && window.meets(activity);
  });
}

// A running native thread is sampled by its own CPU clock, which all but stops if it gets no core.
double share_hardly_sampled(const Trace& trace, const Window& window) {
  constexpr Nanos kLateSample = 200 * kMillisecond;
  if (!trace.stacks_are_sampled) return 0;
  std::vector<Nanos> late(trace.threads.size());
  Nanos most = 0;
  for (const Sample& sample : trace.samples) {
    if (sample.duration() > kLateSample && window.holds(sample.start))
      most = std::max(most, late[sample.thread] += sample.duration());
  }
  return share(static_cast<double>(most), static_cast<double>(window.total()));
}

// A few long waits are as likely a slow launch, or the profiler's own doing.
double own_share_of_gpu(const Blame& blame) {
  constexpr double kLeast = 1e-3;
  const double taken = share(blame.unexplained, blame.mean.total());
  return taken > kNotableShare ? std::max(kLeast, 1 - taken) : 1;
}

void warn_of_weak_evidence(const DependencyGraph& graph, const Blame& blame, Report& report) {
  const Trace& trace = graph.trace;
  std::int64_t lost = 0;
  std::int64_t all = 0;
  for (const GpuActivity& activity : trace.activities) {
    if (!report.window.holds(activity.start) || activity.is_page_fault()) continue;
    ++all;
    lost += activity.call == kNone ? 1 : 0;
  }
  if (lost * 20 > all) {
    report.warnings.push_back(fmt::format(
        "{} of {} kernels and copies had no launch in the trace, so the reason for the idle "
        "time before them is inferred.",
        lost, all));
  }
  if (const double unexplained = 1 - own_share_of_gpu(blame); unexplained > 0) {
    report.warnings.push_back(fmt::format(
        "For {} of the time, launched work waited for something outside the trace, such as another "
        "process on the GPU. That counts as GPU work here.",
        format_percent(unexplained)));
  }
  if (share_hardly_sampled(trace, report.window) > 2 * kNotableShare) {
    report.warnings.emplace_back(
        "A thread hardly got a core, so few of its stacks were seen, and the cause and the line "
        "may be wrong. Record again on an idle machine, or with no more ranks than cores.");
  }
}

Report with_tables(const Trace& trace, const HostTimelines& timelines, Report report, Phase phase) {
  report.kind = phase.kind;
  report.window = std::move(phase.window);
  if (const auto& steps = report.window.steps) {
    const std::vector<Nanos> times = steps->durations();
    report.mean_step =
        static_cast<double>(std::reduce(times.begin(), times.end())) / steps->count();
  }
  report.warnings = warnings_of(trace);
  report.copies = list_copies(trace, report.window);
  report.ranges = list_ranges(trace, timelines, report.window);
  for (DeviceReport& device : report.devices) {
    device.sensors = sum_up_sensors(trace, device.device, report.window);
  }
  return report;
}

void predict(const Evidence& evidence, const AnalysisOptions& options, Report& report) {
  const DependencyGraph& graph = evidence.graph;
  std::optional<double> untraced;
  if (const auto step = untraced_step(graph.trace, report, options.timed_loops)) {
    report.untraced_step = *step;
    untraced =
        report.breakdown.total() *
        share(*report.untraced_step, static_cast<double>(median(report.window.steps->durations())));
  }
  const Predictor predictor(graph, report.window, own_share_of_gpu(evidence.blame), untraced);
  report.profiler_cost = std::max(0.0, report.breakdown.total() - predictor.unprofiled_time());
  report.what_if = estimate_fixes(evidence, predictor);
  report.cause = choose_cause(report);
  // The fix that the verdict names comes first, since it was chosen for being cheaper.
  std::stable_partition(report.what_if.begin(), report.what_if.end(),
                        [&](const WhatIf& fix) { return fix.cause == report.cause; });
  report.plan = plan_fixes(evidence, predictor);
  for (const OtherGpu& gpu : gpus_to_estimate(options)) {
    report.what_if.push_back(
        predict_on(gpu, predictor, evidence.scopes, evidence.limits, report.devices));
  }
  if (!options.speed_curve) return;
  for (const double factor :
       {0.25, 0.35, 0.5, 0.7, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 16.0}) {
    report.speed_curve.emplace_back(
        factor, predictor.unprofiled_speedup(scaled_gpu(evidence.limits, graph, factor)));
  }
}

// Replays take most of the analysis's time, so they are kept for the phases that could matter.
bool needs_predictions(const Report& report, const AnalysisOptions& options, Nanos loops) {
  if (report.kind == PhaseKind::waiting) return false;
  const bool may_be_main = report.kind == PhaseKind::checkpoint || report.kind == PhaseKind::other;
  return is_loop(report.kind) || report.kind == PhaseKind::no_loop ||
         words_of(report.kind).name == lower_case(trim(options.phase)) ||
         (may_be_main && report.window.total() * 2 > loops);
}

void find_verdict(const DependencyGraph& graph, const Scopes& scopes, const HostTasks& tasks,
                  const AnalysisOptions& options, Nanos loops, Report& report) {
  Blame blame = assign_blame(graph, report.window);
  // A compiler's own copies, waits and allocations are nothing for the user to fix one by one.
  reassign(tasks.time_in(HostTask::compiling), Cause::host, blame);
  if (report.kind == PhaseKind::waiting) reassign(report.window, Cause::unused, blame);
  report.breakdown = blame.mean;
  for (const auto& [device, breakdown] : blame.devices) {
    const auto own = std::ranges::find(report.devices, device, &DeviceReport::device);
    if (own != report.devices.end()) own->breakdown = breakdown;
  }
  if (options.keep_stalls) report.stalls = merged_stalls(blame.stalls);
  const KernelLimits limits(graph, scopes, report.window, report.devices);
  report.kernels = limits.list_kernels();
  report.scopes = list_scopes(graph.classes, scopes, limits, report.window);
  if (const Card* card = scopes.card_for(graph.trace.activities.front()))
    report.memory_gb_per_s = card->memory_gb_per_s;
  report.findings = limits.findings(report.devices);
  report.underfills_gpu = 2 * limits.underfilled_time() > report.breakdown.total();
  report.call_sites = list_call_sites(graph, report.window);
  warn_of_weak_evidence(graph, blame, report);
  if (needs_predictions(report, options, loops)) {
    predict({graph, blame, limits, scopes, tasks, report}, options, report);
    if (options.keep_stalls) report.closeup = make_closeup(graph.classes, scopes, report.window);
  } else {
    report.profiler_cost = 0;
    report.cause = choose_cause(report);
  }
  report.locations = locate_stalls(graph, blame, report.cause);
  report.record_next = what_to_record_next(graph.trace, report);
}

// Kernels are counted, so that windows of one phase can be told.
void find_coarse_verdict(const Classification& classes, const AnalysisOptions& options,
                         Report& report) {
  const Trace& trace = classes.trace;
  std::map<Index, std::int64_t> launches;
  for (const GpuActivity& activity : trace.activities) {
    if (activity.is_kernel() && report.window.holds(activity.start)) ++launches[activity.name];
  }
  for (const auto& [name, count] : launches) report.kernels.push_back({trace.names[name], count});
  const HostView host(classes, report.window);
  assign_coarse_blame(trace, host, report);
  for (const DeviceReport& device : report.devices)
    std::ranges::move(sensor_findings(device), std::back_inserter(report.findings));
  if (report.window.steps) report.untraced_step = median(report.window.steps->durations());
  report.profiler_cost = 0;
  report.cause = choose_cause(report);
  report.locations = locate_coarsely(classes, host, report);
  report.record_next = what_to_record_next(trace, report);
  for (const OtherGpu& gpu : gpus_to_estimate(options))
    report.what_if.push_back(without_replay(gpu, std::nullopt));
}

}  // namespace

std::optional<Interval> asked_window(const Trace& trace, const AnalysisOptions& options) {
  if (!options.from && !options.to) return std::nullopt;
  const Interval limits{std::max(options.from.value_or(0), trace.span.start),
                        std::min(options.to.value_or(trace.span.end), trace.span.end)};
  if (limits.duration() <= 0) {
    throw UserError(
        fmt::format("--from and --to leave nothing of it. Choose seconds from {:g} to {:g}.",
                    static_cast<double>(trace.span.start) / kSecond,
                    static_cast<double>(trace.span.end) / kSecond));
  }
  return limits;
}

Report describe_whole_file(const Classification& classes) {
  const Trace& trace = classes.trace;
  Report report;
  report.run = trace.run;
  report.span = trace.span;
  report.detail = trace.detail;
  report.is_partial = trace.traced_windows.has_value();
  report.failed_calls = list_failed_calls(classes);
  report.crash = find_crash(trace, report.failed_calls);
  report.devices = list_devices(trace);
  for (DeviceReport& device : report.devices) device.memory = memory_use(classes, device.device);
  return report;
}

PhaseReports analyse_phases(const Classification& classes, const AnalysisOptions& options,
                            const Chunk& chunk, const Report& whole) {
  const Trace& trace = classes.trace;
  if (!has_kernel_in(trace, Interval(chunk))) return {};
  const HostTimelines timelines = find_host_timelines(trace);
  const DependencyGraph graph(classes, timelines);
  std::optional<LaunchSequence> sequence(std::in_place, graph, chunk);
  const HostTasks tasks(*sequence);
  const bool is_exact = (options.from || options.to) && options.phase.empty();
  RunPhases run = is_exact ? keep_whole(*sequence, tasks) : divide_run(*sequence, tasks, chunk);
  sequence.reset();
  const Scopes scopes(classes);
  PhaseReports reports{.events = std::move(run.events)};
  Nanos loops = 0;
  for (const Phase& phase : run.phases) loops += is_loop(phase.kind) ? phase.window.total() : 0;
  for (Phase& phase : run.phases) {
    reports.phases.push_back(with_tables(trace, timelines, whole, std::move(phase)));
    Report& report = reports.phases.back();
    if (report.kind == PhaseKind::suspended) {
      report.breakdown[Cause::unknown] = static_cast<double>(report.window.total());
    } else if (trace.detail == Detail::traced) {
      find_verdict(graph, scopes, tasks, options, loops, report);
    } else {
      find_coarse_verdict(classes, options, report);
    }
  }
  return reports;
}

Report analyse_idle(const Classification& classes, const AnalysisOptions& options,
                    const Interval& when, const Report& whole) {
  const Trace& trace = classes.trace;
  Report report =
      with_tables(trace, find_host_timelines(trace), whole, {PhaseKind::no_loop, {when}});
  // The light level may have missed the launches.
  if (trace.detail == Detail::outside ||
      (trace.detail == Detail::light && trace.run && trace.run->cuda_processes > 0)) {
    find_coarse_verdict(classes, options, report);
    return report;
  }
  explain_idle_window(trace, report);
  report.locations = locate_host_work(classes, when);
  for (const OtherGpu& gpu : gpus_to_estimate(options)) {
    report.what_if.push_back(without_replay(
        gpu, report.cause == Cause::unused ? std::optional(Speedup{}) : std::nullopt));
  }
  return report;
}

}  // namespace gpuwhy
