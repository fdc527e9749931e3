#include "profiler/render/phases_text.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

using Tone = Page::Tone;

constexpr double kShownPhase = 0.005;
constexpr double kShownEventShare = 0.02;
constexpr std::size_t kShownEvents = 5;

std::string state_of(const Report& phase) {
  if (phase.kind == PhaseKind::waiting) return "for requests, which is no fault";
  if (phase.kind == PhaseKind::labelling) return "the program's steps while they were labelled";
  if (phase.kind == PhaseKind::suspended) return "as by Ctrl+Z, a debugger or a scheduler";
  if (!phase.window.steps) return {};
  return fmt::format(
      "{} of {}{}", count_of(phase.steps_in_run(), "step"), format_duration(*phase.mean_step),
      phase.has_verdict() ? fmt::format(", limited by {}", words_of(phase.cause).label) : "");
}

void add_best_fix(const Report& phase, Page& page) {
  constexpr double kLeastSpeedup = 1.1;
  constexpr double kPhaseWorthAFix = 0.02;
  if (!phase.window.steps || phase.what_if.empty() ||
      phase.phase_time() < kPhaseWorthAFix * phase.known_time())
    return;
  const WhatIf& fix = phase.what_if.front();
  if (!fix.is_fix() || fix.unprofiled_speedup < kLeastSpeedup) return;
  page.paragraph(
      fmt::format("{} {} {}{} for this phase, {} for the whole job.", fix.title, fix.advice,
                  fix.upper_bound ? "Up to " : "", format_speedup(fix.speedup->likely),
                  format_speedup(phase.job_speedup(fix.speedup->likely))),
      Tone::plain, "  " + phase.phase + ": ");
}

}  // namespace

void add_phases(const Report& report, Page& page) {
  std::vector<std::vector<std::string>> rows;
  std::vector<Tone> tones;
  for (const Report& own : report.phases) {
    const bool is_shown = own.phase == report.phase;
    const Report& phase = is_shown ? report : own;
    const double part = share(phase.phase_time(), report.job_time);
    if (part < kShownPhase && !phase.window.steps) continue;
    rows.push_back(
        {phase.phase, format_duration(phase.phase_time()), format_percent(part), state_of(phase)});
    tones.push_back(is_shown ? Tone::strong : Tone::plain);
  }
  if (rows.size() < 2) return;
  page.heading("Phases (report --phase NAME shows one)");
  page.table(rows, "<>>", tones);
  for (const Report& phase : report.phases) {
    if (phase.phase != report.phase) add_best_fix(phase, page);
  }
}

void add_events(const Report& report, Page& page) {
  std::vector<std::vector<std::string>> rows;
  std::vector<const Event*> with_advice;
  for (const Event& event : report.events) {
    if (event.kind == EventKind::imports || event.time < kShownEventShare * report.phase_time())
      continue;
    if (rows.size() == kShownEvents) break;
    rows.push_back({format_duration(event.time),
                    event.count == 1 ? "once" : fmt::format("{}×", event.count),
                    std::string(words_of(event.kind).label) +
                        (event.place ? ", at " + describe(*event.place) : "")});
    if (!event.advice.empty() && std::ranges::count(with_advice, event.rule, &Event::rule) == 0)
      with_advice.push_back(&event);
  }
  if (rows.empty()) return;
  page.heading(report.window.steps ? "Outside the typical step" : "Events");
  page.table(rows, ">>");
  for (const Event* event : with_advice) {
    page.paragraph(
        fmt::format("Without {}, the whole job would be {} faster. {}", words_of(event->kind).label,
                    format_speedup(report.job_gain_of(event->time)), event->advice),
        Tone::plain, "  ");
  }
}

}  // namespace gpuwhy
