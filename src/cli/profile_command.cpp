#include <fmt/format.h>
#include "base/job_place.hpp"
#include "base/process/interrupts.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/shared_flags.hpp"
#include "cli/terminal.hpp"
#include "doctor/checks/diagnosis.hpp"
#include "profiler/analysis/analyse.hpp"
#include "profiler/import/recording.hpp"
#include "profiler/render/html.hpp"
#include "profiler/render/report_text.hpp"
#include "profiler/session/attach.hpp"
#include "profiler/session/output_name.hpp"
#include "profiler/session/parts_folder.hpp"
#include "profiler/session/record_run.hpp"

namespace gpuwhy {
namespace {

std::string report_command_for(const std::string& path) {
  return "gpuwhy report " + printable(shell_quote((path.starts_with('-') ? "./" : "") + path));
}

// The program has run, so its status stands whatever happens to the report.
void report_on(const std::filesystem::path& recording, const AnalysisOptions& options,
               const OutputFile& page) try {
  // One rank's own verdict would mislead, and hundreds of them would flood the terminal.
  const auto rank = rank_from_environment();
  if (rank) {
    complain(fmt::format(
        "rank {} is saved in {}. For the whole job: {}", rank->number, recording.string(),
        report_command_for(recording.has_parent_path() ? recording.parent_path() : ".")));
    if (!page) return;
  }
  const Analysed result = analyse_paths({recording}, options);
  const std::string text =
      fmt::format("\n{}{}\nSee it again: {}\n", render_text(result.report, style_for(stderr)),
                  offer_to_tune(result.report), report_command_for(recording));
  if (!rank) std::fputs(text.c_str(), stderr);
  if (page) page.write_text(render_html(result.trace, result.report));
} catch (const std::exception& error) {
  complain(error.what());
}

std::vector<std::pair<std::string, std::string>> ask_doctor(const FrameworksSeen& seen) try {
  if (!seen.modules.empty()) complain("the GPU was not used. Asking doctor why.");
  const doctor::Machine machine = doctor::examine({seen.python, seen.modules});
  doctor::Findings findings = doctor::diagnose(machine).findings;
  // A framework that the program loaded is a reason even where doctor only warns of it.
  std::erase_if(findings, [](const doctor::Finding& one) {
    return one.severity != doctor::Severity::error && !one.id.starts_with("cpu-only");
  });
  if (findings.empty())
    return {{"machine_works", "Doctor finds no fault here: its own test kernel runs on the GPU."}};
  std::vector<std::pair<std::string, std::string>> words;
  for (const doctor::Finding& one : findings) {
    words.emplace_back(one.id, fmt::format("Doctor{}: {} {}", one.check.empty() ? "" : " suspects",
                                           one.cause, one.fix));
  }
  return words;
} catch (const std::exception& error) {
  complain(std::string("doctor could not say why the GPU was not used: ") + error.what());
  return {};
}

TracingPlan plan_of(const ProfileFlags& flags) {
  constexpr Nanos kAttachedTime = 5 * kSecond;
  if (flags.range && flags.range->empty())
    throw UserError("--range is empty. Give it the name of an NVTX range, or cudaProfilerApi.");
  TracingPlan plan{.sample = flags.sample,
                   .full = flags.full,
                   .light = flags.light || flags.steps > 0 || flags.range,
                   .steps = flags.steps,
                   .range = flags.range.value_or("")};
  if (flags.pid != 0 && !flags.for_python && flags.steps == 0 && !flags.range)
    plan.duration = kAttachedTime;
  if (!flags.delay.empty()) plan.delay = parse_time(flags.delay, "--delay");
  if (!flags.duration.empty()) {
    plan.duration = parse_time(flags.duration, "--duration");
    if (plan.duration == 0)
      throw UserError("--duration of 0 would record nothing. Leave it out to record to the end.");
  }
  return plan;
}

std::optional<Nanos> steady_step_in(const std::filesystem::path& parts) try {
  return steady_step(read_recording(read_parts(parts)));
} catch (const UserError&) {
  return std::nullopt;
}

std::int64_t traced_steps_in(const std::filesystem::path& parts) try {
  const Report report = analyse(read_recording(read_parts(parts)), {.keep_stalls = false});
  const auto& steps = report.window.steps;
  return steps && !report.is_coarse() ? steps->count() + steps->unlisted : 0;
} catch (const UserError&) {
  return 0;
}

// The Python module reads one line when its block may start, and at the end the recording's path.
std::filesystem::path attach(const ProfileFlags& flags, const RunRequest& request) {
  survive_failed_writes();
  catch_first_interrupt();
  const auto on_start = [&](bool is_coarse) {
    if (flags.for_python) return print_result("recording\n");
    complain(fmt::format("{} process {}{}. Ctrl-C ends that early, and leaves it running.",
                         is_coarse ? "watching" : "recording", flags.pid,
                         is_coarse ? " from outside" : ""));
  };
  const bool times_steps_first = !flags.for_python && !request.plan.light && flags.delay.empty();
  return record_running_job({flags.pid, flags.for_python, times_steps_first,
                             [] { return is_interrupted != 0; }, on_start},
                            request);
}

}  // namespace

int profile_command(const ProfileFlags& flags) {
  if (flags.pid != 0 && !flags.command.empty())
    throw UserError("give --pid or a program to run, but not both.");
  if (flags.pid == 0 && flags.command.empty())
    throw UserError("name a program to run, as in: gpuwhy profile python train.py");
  const AnalysisOptions options{.other_gpus = parse_what_ifs(flags.what_if),
                                .speed_curve = !flags.html.empty(),
                                .keep_stalls = !flags.html.empty()};
  const std::string html = name_for_this_rank(flags.html);
  const OutputFile page(html, kReportPageOutput);
  if (is_same_file(html, name_for_this_rank(flags.output)))
    throw UserError("--html and -o name the same file. Choose another name for one.");
  const auto report = [&](const std::filesystem::path& recording) {
    report_on(recording, options, page);
  };
  const RunRequest request{flags.command, flags.output, flags.force,    plan_of(flags), complain,
                           report,        ask_doctor,   steady_step_in, traced_steps_in};
  if (flags.pid != 0) {
    const std::filesystem::path recording = attach(flags, request);
    flags.for_python ? print_result(recording.string()) : report(recording);
    return 0;
  }
  const RecordedRun run = record_run(request);
  if (!run.recording.empty()) report(run.recording);
  return end_like(run.status);
}

}  // namespace gpuwhy
