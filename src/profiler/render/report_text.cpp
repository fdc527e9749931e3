#include "profiler/render/report_text.hpp"

#include <fmt/format.h>

#include <cstring>
#include <span>
#include <utility>

#include <set>
#include "base/text.hpp"
#include "profiler/render/job_text.hpp"
#include "profiler/render/phases_text.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

using Rows = std::vector<std::vector<std::string>>;
using Tone = Page::Tone;

constexpr double kShownShare = 0.005;
constexpr double kShownLocationShare = 0.02;
constexpr double kShownSpeedup = 1.05;
constexpr int kShownRanks = 3;

template <class Row>
std::span<const Row> top(const std::vector<Row>& rows, std::size_t count) {
  return std::span(rows).first(std::min(rows.size(), count));
}

std::string duration(Nanos time) { return format_duration(static_cast<double>(time)); }

std::string range_of(const Speedup& speedup) {
  const std::string low = format_speedup(speedup.low);
  const std::string high = format_speedup(speedup.high);
  return low == high ? "" : fmt::format(" Range: {} to {}.", low, high);
}

std::string state_of(const Location& location) {
  if (!location.states) return {};
  const auto& states = *location.states;
  if (states.disk > 0.3) return ", waiting for the disk";
  if (states.waiting_for_core > 0.3) return ", waiting for a core";
  return states.blocked > 0.5 ? ", blocked" : "";
}

bool is_of_memory(const Finding& finding) {
  return finding.id == "leak" || finding.id == "out_of_memory";
}

class ReportText {
 public:
  ReportText(const Report& report, TerminalStyle style, std::optional<Table> by)
      : report_(report), page_(style) {
    verdict();
    if (report.has_verdict()) {
      breakdown();
      fixes();
    }
    if (report.ranks) add_ranks(report, page_);
    add_windows(report, page_);
    locations();
    add_phases(report, page_);
    add_events(report, page_);
    add_gpu_time(report, by, scope(), page_);
    copies();
    ranges();
    devices();
    add_memory(report, page_);
    failures();
    warnings();
  }

  const std::string& text() const { return page_.text(); }

 private:
  std::string each(double time) const { return format_duration(time * report_.per_step()); }
  std::string percent(double time) const {
    return format_percent(share(time, report_.breakdown.total()));
  }
  std::string scope() const {
    return (report_.ranks ? fmt::format(" on rank {}", report_.ranks->shown) : "") +
           (report_.window.steps ? ", each step" : "");
  }
  std::string times(std::int64_t count) const {
    return times_each_step(report_, static_cast<double>(count));
  }

  void verdict() {
    page_.paragraph(report_.summary, Tone::strong);
    for (const WhatIf& gpu : report_.what_if) {
      if (gpu.is_fix() || (!gpu.speedup && gpu.advice.empty())) continue;
      const bool asked_for = gpu.id != "gpu:2x";
      if (report_.cause == Cause::unused && !asked_for) continue;
      page_.paragraph(fmt::format("{}{} {}", gpu.title,
                                  asked_for && gpu.speedup ? range_of(*gpu.speedup) : "",
                                  gpu.advice));
    }
    const auto& run = report_.run;
    if (run && run->went_on && !run->attached) {
      page_.paragraph("The recording ended before the program did.");
    } else if (run && run->exit_signal) {
      page_.paragraph(fmt::format("The program was ended by signal {} ({}).", *run->exit_signal,
                                  strsignal(*run->exit_signal)));
    } else if (run && run->exit_code.value_or(0) != 0) {
      page_.paragraph(fmt::format("The program failed with status {}.", *run->exit_code));
    }
    failed_ranks();
    memory_findings();
    if (report_.cause != Cause::unused) return;
    for (const Finding& finding : report_.findings) {
      if (is_of_memory(finding)) continue;
      page_.blank();
      page_.paragraph(rank_prefix(finding.rank) + finding.text);
    }
  }

  void memory_findings() {
    // A program may catch the error and go on.
    const bool went_well = report_.run && report_.run->exit_code == 0 && !report_.ranks;
    int shown = 0;
    for (const Finding& finding : report_.findings) {
      if (!is_of_memory(finding) || ++shown > kShownRanks) continue;
      page_.paragraph(rank_prefix(finding.rank) + finding.text,
                      went_well && finding.id != "leak" ? Tone::faint : Tone::bad);
    }
  }

  // Those that ended otherwise than the shown rank.
  void failed_ranks() {
    if (!report_.ranks) return;
    const auto ending = [](const std::optional<Run>& run) {
      return run ? std::pair(run->exit_signal.value_or(0), run->exit_code.value_or(0))
                 : std::pair(0, 0);
    };
    std::set seen{ending({}), ending(report_.run)};
    for (const RankRow& row : report_.ranks->rows) {
      const auto [signal, code] = ending(row.run);
      if (!seen.emplace(signal, code).second) continue;
      page_.paragraph(signal != 0
                          ? fmt::format("Rank {} was ended by signal {} ({}).", row.number, signal,
                                        strsignal(signal))
                          : fmt::format("Rank {} failed with status {}.", row.number, code));
    }
  }

  std::string window_title() const {
    const Window& window = report_.window;
    if (report_.uncaptured > 0 && report_.stands_for) {
      const std::string all = format_duration(*report_.stands_for);
      return window.steps ? fmt::format("Each step (about {} in {})",
                                        count_of(report_.steps_in_run(), "step"), all)
                          : fmt::format("Where the time goes (in {} captured from {})",
                                        duration(window.total()), all);
    }
    if (report_.is_partial && !report_.windows.empty()) {
      return fmt::format("{} ({} sampled from {})",
                         window.steps ? "Each step" : "Where the time goes",
                         duration(window.total()), duration(window.hull().duration()));
    }
    if (window.steps) {
      return fmt::format("Each step{} ({} in {})",
                         report_.kind == PhaseKind::steps ? "" : " of " + report_.phase,
                         count_of(window.steps->count() + window.steps->unlisted, "typical step"),
                         duration(window.total()));
    }
    if (report_.detail == Detail::outside)
      return fmt::format("Where the time goes (in {})", duration(window.total()));
    if (report_.kind != PhaseKind::no_loop)
      return fmt::format("Where the time goes ({} of {})", duration(window.total()), report_.phase);
    return fmt::format("From {:.3f} s to {:.3f} s (no repeating steps)",
                       to_ms(window.start()) / 1000, to_ms(window.end()) / 1000);
  }

  void breakdown() {
    page_.heading(window_title());
    auto causes = kCauses;
    std::ranges::stable_sort(causes, std::greater{},
                             [&](const auto& words) { return report_.breakdown[words.cause]; });
    Rows rows;
    std::vector<Tone> tones;
    for (const auto& words : causes) {
      const double time = report_.breakdown[words.cause];
      const double part = share(time, report_.breakdown.total());
      if (part < kShownShare && words.cause != Cause::gpu) continue;
      rows.push_back({std::string(words.label), bar(part, 20), each(time), percent(time), ""});
      tones.push_back(words.cause == Cause::gpu      ? Tone::good
                      : words.cause == report_.cause ? Tone::bad
                                                     : Tone::plain);
    }
    page_.table(rows, "<<>>", tones);
    if (report_.untraced_step && report_.window.steps && !report_.is_coarse()) {
      const auto traced = static_cast<double>(median(report_.window.steps->durations()));
      page_.paragraph(
          fmt::format("The median step took {} just before it was traced, and {} while it was.",
                      format_duration(*report_.untraced_step), format_duration(traced)),
          Tone::faint, "  ");
    }
    if (share(report_.profiler_cost.value_or(0), report_.breakdown.total()) >= 0.03) {
      page_.paragraph(fmt::format("About {} of this is the profiler's own cost. {}",
                                  each(*report_.profiler_cost), remark_on_cost(report_)),
                      Tone::faint, "  ");
    }
    if (report_.uncaptured > 0 && !report_.is_coarse()) {
      page_.paragraph(fmt::format("This is from {} of capture windows, with totals between them. "
                                  "profile --full keeps everything.",
                                  duration(report_.window.total())),
                      Tone::faint, "  ");
    }
    if (report_.window.steps && report_.window.steps->may_be_inner_loop) {
      page_.paragraph(
          "Nothing marks your steps, so a step here is the shortest run of kernels that repeats.",
          Tone::faint, "  ");
    }
  }

  std::string for_job(double speedup) const {
    const std::string gain = format_speedup(report_.job_speedup(speedup));
    return gain == format_speedup(speedup) ? "" : " Whole job: " + gain + ".";
  }

  void plan(const Plan& fixes, bool has_heading) {
    if (!has_heading) page_.heading("What would help");
    std::string text = "Together, in this order:";
    for (const Plan::Stage& stage : fixes.stages)
      text += fmt::format(" {} ({} so far).", stage.title, format_speedup(stage.speedup));
    const double speedup = fixes.stages.back().speedup;
    page_.paragraph(text + for_job(speedup), Tone::plain,
                    fmt::format("  {:<12} ", format_speedup(speedup)));
  }

  void fixes() {
    bool any = false;
    for (const WhatIf& fix : top(report_.what_if, 3)) {
      if (!fix.is_fix() || fix.speedup->likely < kShownSpeedup) continue;
      if (!std::exchange(any, true)) page_.heading("What would help");
      const double likely = fix.speedup->likely;
      const bool ends_phase = likely > kAllOfAPhase;
      const std::string gain = (fix.upper_bound ? "up to " : "") +
                               format_speedup(ends_phase ? report_.job_speedup(likely) : likely);
      const std::string reach =
          ends_phase ? " That is for the whole job." : range_of(*fix.speedup) + for_job(likely);
      page_.paragraph(fmt::format("{} {}{}", fix.title, fix.advice, reach), Tone::plain,
                      fmt::format("  {:<12} ", gain));
    }
    if (report_.plan) plan(*report_.plan, any);
    // What limits the kernels is beside the point while the GPU mostly waits.
    const bool kernels_matter = report_.breakdown[Cause::gpu] * 2 > report_.breakdown.total();
    any = false;
    std::map<std::string_view, int> shown;
    for (const Finding& finding : report_.findings) {
      if (is_of_memory(finding)) continue;
      const bool tells_ranks_apart = finding.rank && !finding.id.starts_with("limit:");
      if (!kernels_matter && !tells_ranks_apart && finding.id != "shared_gpu" &&
          finding.id != "heat_throttling")
        continue;
      if (finding.rank && ++shown[finding.id] > kShownRanks) continue;
      if (!std::exchange(any, true)) page_.heading("On the GPU");
      page_.paragraph(rank_prefix(finding.rank) + finding.text, Tone::plain, "  ");
    }
  }

  void locations() {
    Rows rows;
    std::vector<Tone> tones;
    for (const Location& location : top(report_.locations, 4)) {
      if (share(location.idle, report_.breakdown.total()) < kShownLocationShare) continue;
      rows.push_back(
          {percent(location.idle), each(location.idle), describe(location) + state_of(location)});
      tones.push_back(Tone::plain);
      if (location.call.empty() && !location.within.empty()) {
        for (const Location::Part& part : top(location.within, 4)) {
          rows.push_back({percent(part.idle), each(part.idle), "└ " + describe(part)});
          tones.push_back(Tone::faint);
        }
        continue;
      }
      // A CUDA call says more than the frame that wraps it.
      if (location.call.empty() && !location.library) continue;
      rows.push_back(
          {"", "", "└ " + (location.call.empty() ? describe(*location.library) : location.call)});
      tones.push_back(Tone::faint);
    }
    if (rows.empty()) return;
    const bool is_certain = !report_.is_coarse() || report_.cause == Cause::sync ||
                            report_.cause == Cause::alloc || report_.cause == Cause::copy;
    page_.heading(report_.cause == Cause::unused ? "What ran instead"
                  : !is_certain                  ? "What the host does meanwhile" + scope()
                                                 : "Where the GPU waits" + scope());
    page_.table(rows, ">>", tones);
  }

  void copies() {
    constexpr std::array kDirections{
        "", "", "to the GPU", "to the host", "within the GPU", "between GPUs"};
    constexpr std::array kMemories{"", ", pageable", ", pinned", ", managed"};
    Rows rows;
    for (const CopyRow& copy : top(report_.copies, 4)) {
      const bool is_rare = copy.count * report_.per_step() < 0.5;
      if (is_rare && share(copy.time, report_.breakdown.total()) < kShownShare) continue;
      const bool sized = copy.bytes > 0 && copy.time > 0;
      const double rate = share(copy.bytes, copy.time);
      rows.push_back({each(copy.time), times(copy.count),
                      sized ? format_bytes(copy.bytes * report_.per_step()) : "",
                      rate >= 0.05 ? fmt::format("{:.1f} GB/s", rate) : "",
                      std::string(kDirections.at(static_cast<std::size_t>(copy.kind))) +
                          kMemories.at(static_cast<std::size_t>(copy.host_memory))});
    }
    if (rows.empty()) return;
    page_.heading("Copies" + scope());
    page_.table(rows, ">>>>");
  }

  void ranges() {
    constexpr std::size_t kShown = 8;
    if (report_.ranges.empty()) return;
    Rows rows{{"CPU", "GPU", "", ""}};
    for (const RangeRow& range : top(report_.ranges, kShown)) {
      rows.push_back({each(range.cpu_time), range.gpu_time > 0 ? each(range.gpu_time) : "-",
                      times(range.count), range.name});
    }
    if (report_.ranges.size() > kShown) {
      rows.push_back(
          {"", "", "", fmt::format("and {} more in --json", report_.ranges.size() - kShown)});
    }
    page_.heading("Ranges" + scope());
    page_.table(rows, ">>>", {Tone::faint});
  }

  std::string facts_of(const DeviceReport& device) const {
    std::string facts = device.name.empty() ? "unnamed" : device.name;
    if (device.breakdown && report_.devices.size() > 1)
      facts += ", works " + percent((*device.breakdown)[Cause::gpu]);
    if (device.memory.peak) {
      facts += ", peak memory " + format_bytes(*device.memory.peak);
      if (device.memory_bytes)
        facts += " of " + format_bytes(static_cast<double>(*device.memory_bytes));
    }
    const Sensors& sensors = device.sensors;
    if (sensors.joules) {
      facts += fmt::format(", {:.0f} W, {}{}", *sensors.watts,
                           three_figures(*sensors.joules * report_.per_step(), "J"),
                           report_.window.steps ? " a step" : "");
    }
    if (sensors.peak_celsius) facts += fmt::format(", {:.0f} °C", *sensors.peak_celsius);
    if (sensors.sm_active && sensors.tensor_active && sensors.dram_active) {
      facts +=
          fmt::format("; SM active {}, tensor {}, DRAM {}", format_percent(*sensors.sm_active),
                      format_percent(*sensors.tensor_active), format_percent(*sensors.dram_active));
    }
    return facts;
  }

  void devices() {
    if (!report_.devices.empty()) page_.blank();
    for (const DeviceReport& device : report_.shown_devices()) {
      page_.paragraph(facts_of(device), Tone::plain, fmt::format("GPU {}: ", device.number));
    }
  }

  void failures() {
    if (!report_.failed_calls.empty()) page_.heading("Failed CUDA calls");
    for (const FailedCall& failure : top(report_.failed_calls, 8)) {
      page_.paragraph(
          fmt::format("{}{}: {} (error {}), {}{}", rank_prefix(failure.rank), failure.call,
                      failure.error, failure.code, count_of(failure.count, "time"),
                      failure.place ? ", at " + describe(*failure.place) : ""),
          Tone::bad, "  ");
    }
  }

  void warnings() {
    bool any = false;
    for (const auto& warning : report_.warnings) {
      const std::size_t reason = warning.find(": ");
      if (reason != std::string::npos && report_.summary.ends_with(warning.substr(reason)))
        continue;
      if (!std::exchange(any, true)) page_.blank();
      page_.paragraph(warning, Tone::bad, "Warning: ");
    }
    for (const auto& hint : report_.record_next) {
      if (!std::exchange(any, true)) page_.blank();
      page_.paragraph(hint, Tone::plain, "To be sure: ");
    }
  }

  const Report& report_;
  Page page_;
};

}  // namespace

std::string render_text(const Report& report, TerminalStyle style, std::optional<Table> by) {
  return ReportText(report, style, by).text();
}

}  // namespace gpuwhy
