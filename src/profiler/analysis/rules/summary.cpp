#include "profiler/analysis/rules/summary.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"
#include "base/text.hpp"
#include "profiler/analysis/phases/chunk_plan.hpp"
#include "profiler/analysis/rules/verdict.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

std::string_view way_onto_gpu(Framework framework) {
  switch (framework) {
    case Framework::pytorch:
      return "Move the model and its data with .to(\"cuda\").";
    case Framework::jax:
      return "Check jax.devices() and JAX_PLATFORMS.";
    case Framework::tensorflow:
      return "Check tf.config.list_physical_devices(\"GPU\").";
    case Framework::cupy:
      return "Check that the arrays are CuPy's and not NumPy's.";
    case Framework::cuda:
      break;
  }
  return "Check that the program takes its GPU path.";
}

std::string reason_unused(const Trace& trace, const Report& report) {
  const auto kernels = std::ranges::count_if(trace.activities, &GpuActivity::is_kernel);
  if (kernels > 0) {
    const bool all_are_held = trace.totals.empty();
    return fmt::format("The GPU was not used for {}: the {} ran outside that time. {}",
                       format_duration(static_cast<double>(report.window.total())),
                       !all_are_held  ? "kernels"
                       : kernels == 1 ? "only kernel"
                                      : count_of(kernels, "kernel"),
                       way_onto_gpu(trace.framework));
  }
  const std::string never = "The GPU was never used: ";
  if (!trace.run)
    return never + "the trace has no kernel. " + std::string(way_onto_gpu(trace.framework));
  const Run& run = *trace.run;
  if (run.cuda_processes == 0 && run.driver_missing)
    return never + "this machine has no NVIDIA driver.";
  if (run.visible_devices &&
      (run.visible_devices->empty() || run.visible_devices->starts_with('-'))) {
    return fmt::format("{}CUDA_VISIBLE_DEVICES=\"{}\" hides every GPU.", never,
                       *run.visible_devices);
  }
  if (run.cuda_processes == 0) {
    return never +
           "the program never started CUDA. Check that it asks for the GPU, and that its "
           "framework is a CUDA build.";
  }
  if (!report.failed_calls.empty()) {
    const FailedCall& failure = report.failed_calls.front();
    return fmt::format("{}{} failed ({}).", never, failure.call, failure.error);
  }
  if (trace.devices.empty()) return never + "CUDA started but found no GPU that it could use.";
  return never + "the program started CUDA but launched no kernel. " +
         std::string(way_onto_gpu(trace.framework));
}

// Empty unless the GPU worked in a part of `window` that has only totals.
std::string describe_gaps(const Trace& trace, const Interval& window) {
  Uncaptured sum;
  for (const Uncaptured& gap : gaps_within(trace, window)) {
    sum.end += gap.duration();
    sum.activities += gap.activities;
    sum.busy += gap.busy;
  }
  if (sum.activities == 0) return {};
  const auto all = gaps_within(trace, trace.span);
  const auto first = std::ranges::upper_bound(all, window.start, {}, &Uncaptured::end);
  const Nanos opened = first == all.begin() ? trace.span.start : std::prev(first)->end;
  return fmt::format(
      "Only totals were kept for this time: the GPU was busy for {} of it, with about {} kernels "
      "and copies. The "
      "capture window before it is --from {:.3f} --to {:.3f}. To keep everything, record with "
      "--full.",
      format_percent(share(static_cast<double>(sum.busy), static_cast<double>(sum.duration()))),
      sum.activities, to_ms(opened + kMillisecond) / 1000,
      to_ms((first != all.end() ? first->start : window.start) - kMillisecond) / 1000);
}

std::string_view headline_of(const Report& report) {
  if (report.cause == Cause::startup && report.window.startup.processes > 0)
    return "The GPU waits while one short process after another starts CUDA";
  if (report.kind == PhaseKind::start_up) return "The program is starting up";
  if (report.cause != Cause::gpu) return words_of(report.cause).headline;
  if (report.underfills_gpu)
    return "The GPU is the limit, but its kernels are too small to fill it";
  const bool has_fix = std::ranges::any_of(report.what_if, [](const WhatIf& row) {
    return row.cause == Cause::gpu && row.unprofiled_speedup >= kWorthwhileSpeedup;
  });
  return has_fix ? "The GPU is the limit, and its work can be made faster"
                 : words_of(Cause::gpu).headline;
}

// Says which phase the verdict is about, where that is not plain.
std::string note_on_phase(const Report& report) {
  const auto loops =
      std::ranges::count_if(report.phases, [](const Report& one) { return is_loop(one.kind); });
  if (loops < (is_loop(report.kind) ? 2 : 1)) return {};
  return fmt::format(" This is the phase \"{}\", {} of the run.", report.phase,
                     format_percent(share(report.phase_time(), report.job_time)));
}

std::string note_on_start_up(const Report& report) {
  const double starting = report.time_in(PhaseKind::start_up);
  const double compiling = report.time_in(PhaseKind::compiling);
  if (!report.window.steps || !report.run || report.is_partial ||
      2 * (starting + compiling) <= report.known_time())
    return {};
  return fmt::format(" Most of this run was {}.",
                     10 * compiling < report.known_time()
                         ? fmt::format("start-up ({})", format_duration(starting))
                         : fmt::format("start-up ({}) and compiling ({})",
                                       format_duration(starting), format_duration(compiling)));
}

std::string summarise_coarsely(const Report& report) {
  const std::string pace =
      report.mean_step ? fmt::format(" A step takes {}.", format_duration(*report.mean_step)) : "";
  const double all = report.breakdown.total();
  if (report.breakdown[Cause::unknown] >= all) {
    const bool is_shared = std::ranges::any_of(
        report.devices, [](const auto& device) { return device.sensors.shared; });
    return fmt::format("It is not known how busy the program keeps the GPU: {}.{}",
                       is_shared ? "NVML cannot tell its work from another process's"
                                 : "NVML gave no reading for this time",
                       pace);
  }
  return fmt::format(
      "Coarse verdict. {}: by NVML, {} works {} of the time.{}{}",
      report.cause == Cause::gpu       ? "The GPU is the limit"
      : report.cause == Cause::unknown ? "The GPU waits, but it is not known for what"
                                       : headline_of(report),
      report.cause == Cause::sync ? "the GPU" : "it",
      format_percent(share(report.breakdown[Cause::gpu], all)), pace, note_on_phase(report));
}

}  // namespace

std::string summarise(const Report& report) {
  const double work = report.breakdown[Cause::gpu];
  const double all = report.breakdown.total();
  const double per_step = report.per_step();
  if (report.kind == PhaseKind::waiting)
    return fmt::format("The program waits for requests for {}, which is no fault.",
                       format_duration(all));
  if (report.kind == PhaseKind::suspended)
    return fmt::format("The program was suspended for {}, as by Ctrl+Z.", format_duration(all));
  if (report.is_coarse()) return summarise_coarsely(report);
  return fmt::format("{}: {} works {} of {} ({}).{}{}", headline_of(report),
                     report.cause == Cause::sync || report.cause == Cause::gpu ? "the GPU" : "it",
                     format_duration(work * per_step),
                     report.window.steps ? "every " + format_duration(all * per_step) + " step"
                                         : format_duration(all),
                     format_percent(share(work, all)), note_on_phase(report),
                     note_on_start_up(report));
}

std::string describe_straggler(const Ranks& ranks) {
  const Straggler& slow = *ranks.straggler;
  const std::string& host = std::ranges::find(ranks.rows, slow.rank, &RankRow::number)->host;
  const bool one_host =
      std::ranges::all_of(ranks.rows, [&](const RankRow& row) { return row.host == host; });
  return fmt::format(
      "rank {}{}, which {}{}", slow.rank, one_host || host.empty() ? "" : " on " + host,
      slow.cause == Cause::gpu ? "has more or slower GPU work"
                               : fmt::format("is slowed by {}", words_of(slow.cause).label),
      slow.place ? " (" + describe(*slow.place) + ")" : "");
}

std::string summarise_ranks(const Report& report, const Ranks& ranks) {
  const double all = report.breakdown.total();
  const std::string lead = ranks.straggler ? "The job waits for " + ranks.straggler->description
                           : ranks.waiting > ranks.communicating
                               ? "The ranks wait for each other, with no one rank to blame"
                               : "The GPUs wait for communication, and no rank lags behind";
  return fmt::format(
      "{}. On average a rank spends {} of {} waiting for others and {} communicating.", lead,
      format_percent(share(ranks.waiting, all)),
      report.mean_step ? "every " + format_duration(*report.mean_step) + " step"
                       : format_duration(all),
      format_percent(share(ranks.communicating, all)));
}

void explain_idle_window(const Trace& trace, Report& report) {
  const auto& problems = trace.problems;
  const bool has_kernels = std::ranges::any_of(trace.activities, &GpuActivity::is_kernel);
  auto blind = std::ranges::find(problems, ProblemKind::not_recorded, &Problem::kind);
  if (blind == problems.end() && !has_kernels)
    blind = std::ranges::find(problems, ProblemKind::stopped, &Problem::kind);
  const bool launched = std::ranges::any_of(trace.calls, [&](const Call& call) {
    return call.kind == CallKind::launch && call.result == 0 &&
           contains(trace.names[call.name], "Launch");
  });
  report.cause = Cause::unknown;
  const std::string unknown = "It is not known whether the GPU was used: ";
  const std::string totals = describe_gaps(trace, report.window.hull());
  if (trace.only_memory) {
    report.summary =
        "This is a snapshot of PyTorch's memory, so it says nothing of what limits the program.";
  } else if (!totals.empty()) {
    report.summary = totals;
  } else if (blind != problems.end()) {
    report.summary = unknown + blind->text;
  } else if (trace.run && !has_kernels &&
             (trace.run->outlasted_plan ||
              (trace.traced_windows && trace.run->cuda_processes > 0))) {
    report.summary = unknown +
                     "no kernel ran in the part that was recorded. Record another part, with a "
                     "different --delay or --duration.";
  } else if (trace.traced_windows && has_kernels) {
    report.summary =
        "The only kernels ran just as tracing started or stopped. Record a longer part.";
  } else if (launched && !has_kernels) {
    report.summary = unknown + "the program launched kernels, but the trace has none of them.";
  } else if (trace.cut_short && has_kernels) {
    report.summary =
        "The file is damaged, and too little of it can be read to say what limits the program.";
  } else if (trace.ended_unflushed) {
    report.summary = unknown + *trace.ended_unflushed +
                     " started CUDA and then ended abruptly, by a signal or _exit, so its last "
                     "moments were not saved. Let it exit normally, or work for over a second.";
  } else if (trace.incomplete || report.crash) {
    report.summary = unknown + "part of the file is missing, and the rest has no kernel.";
  } else {
    report.cause = Cause::unused;
    report.summary = reason_unused(trace, report);
    if (trace.run) {
      for (const auto& [id, text] : trace.run->diagnosis) report.findings.push_back({id, text});
    }
    if (!trace.run && trace.calls.empty() && !has_kernels) {
      report.warnings.emplace_back(
          "The trace has no CUDA call either. A profiler set to record only the CPU gives the same "
          "picture.");
    }
  }
  report.breakdown[report.cause] = static_cast<double>(report.window.total());
}

std::vector<std::string> warnings_of(const Trace& trace) {
  std::vector<std::string> warnings;
  for (const Problem& problem : trace.problems) {
    const char* lead = problem.kind == ProblemKind::not_recorded ? "Not everything was recorded: "
                       : problem.kind == ProblemKind::stopped    ? "Recording stopped early: "
                       : problem.kind == ProblemKind::no_stacks  ? "No source lines: "
                                                                 : "";
    warnings.push_back(lead + problem.text);
  }
  for (const Device& device : trace.devices) {
    const Card* card = card_of(device);
    if (card == nullptr || !card->is_worked_out) continue;
    warnings.push_back(fmt::format(
        "The {} is not in the table of cards, so its peaks are worked out from its properties: "
        "{:.1f} TFLOP/s in fp32, and {:.0f} GB/s.",
        name_of(device), card->fp32_tflops, card->memory_gb_per_s));
    break;
  }
  return warnings;
}

}  // namespace gpuwhy
