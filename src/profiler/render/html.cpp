#include "profiler/render/html.hpp"

#include <span>

#include "base/json_writer.hpp"
#include "base/strings.hpp"
#include "base/text.hpp"
#include "base/web/web_page.hpp"
#include "profiler/render/report_json.hpp"
#include "profiler/render/timeline_data.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

constexpr std::string_view kPage =
#include "page.inc"
    ;
constexpr std::size_t kMostPoints = 1500;

// A long run shows the slowest of each few steps, so that no stall is lost.
void step_times(CompactJsonWriter& json, const std::optional<Steps>& steps) {
  const std::vector<Nanos> times = steps ? steps->durations() : std::vector<Nanos>{};
  const std::size_t group = times.size() / kMostPoints + 1;
  json.field("steps_per_point", static_cast<std::int64_t>(group));
  json.key("step_times").array([&] {
    for (std::size_t first = 0; first < times.size(); first += group) {
      const auto some = std::span(times).subspan(first, std::min(group, times.size() - first));
      json.values(std::array{to_ms(steps->each[first].start), to_ms(std::ranges::max(some))});
    }
  });
}

// Each slice of the run goes to the phase that has most of it. Neighbours of one phase are joined.
void phase_strip(CompactJsonWriter& json, const Report& report) {
  constexpr Nanos kSlices = 600;
  Interval run = report.window.hull();
  for (const Report& phase : report.phases)
    run = {std::min(run.start, phase.window.start()), std::max(run.end, phase.window.end())};
  std::vector<std::pair<std::ptrdiff_t, Nanos>> strip;  // a phase or -1, and a time
  const Nanos width = run.duration() / kSlices + 1;
  for (Interval slice{run.start, run.start + width}; slice.start < run.end;
       slice = {slice.end, slice.end + width}) {
    const auto most = std::ranges::max_element(
        report.phases, {}, [&](const Report& phase) { return phase.window.overlap(slice); });
    const std::ptrdiff_t phase = most != report.phases.end() && most->window.overlap(slice) > 0
                                     ? most - report.phases.begin()
                                     : -1;
    if (strip.empty() || strip.back().first != phase) strip.emplace_back(phase, 0);
    strip.back().second += width;
  }
  json.key("phases").objects(report.phases, [&](const Report& phase) {
    json.field("colour", words_of(phase.kind).colour);
  });
  json.key("phase_strip").array([&] {
    for (const auto& [phase, time] : strip)
      json.values(std::array{static_cast<double>(phase), to_ms(time)});
  });
  json.key("event_labels").objects(kEventKinds, [&](const EventWords& words) {
    json.field("id", words.id);
    json.field("label", words.label);
  });
}

void readings(CompactJsonWriter& json, const Device& device) {
  const std::size_t stride = device.readings.size() / kMostPoints + 1;
  for (const auto& [name, member] : {std::pair{"celsius", &GpuReading::celsius},
                                     {"clock_mhz", &GpuReading::clock_mhz},
                                     {"watts", &GpuReading::watts}}) {
    const auto field = member;
    json.key(name).array([&] {
      for (std::size_t i = 0; i < device.readings.size(); i += stride) {
        const GpuReading& reading = device.readings[i];
        if (reading.*field) json.values(std::array{to_ms(reading.time), *(reading.*field)});
      }
    });
  }
}

void timeline(CompactJsonWriter& json, const TimelineData& data) {
  json.field("grain_ns", data.grain);
  json.field("rows_left_out", data.rows_left_out);
  json.key("labels").values(data.labels);
  json.key("rows").objects(data.rows, [&](const TimelineRow& row) {
    json.field("title", row.title);
    json.field("kind", row.kind);
    json.field("count", row.count);
  });
  json.field("packed", data.packed);
}

// For the flame graph: each scope's path from the outermost level in, and its time.
void scope_paths(CompactJsonWriter& json, const Report& report) {
  constexpr std::size_t kMostScopes = 3000;
  std::vector<ScopeRow> rows = report.scopes;
  for (ScopeRow& row : rows) row.inputs = row.dtype = "";
  rows = grouped(rows, Grouping::scope);
  rows.resize(std::min(rows.size(), kMostScopes));
  json.key("scopes").objects(rows, [&](const ScopeRow& row) {
    json.field("pass", id_of(row.pass));
    json.key("modules").values(split(row.module, '/'));
    json.field("line", row.place ? describe(*row.place) : "");
    json.field("name", row.name);
    json.milliseconds("ms", row.time);
  });
}

void memory_by_line(CompactJsonWriter& json, const MemoryUse& memory) {
  json.key("memory_by_line").objects(memory.by_line, [&](const MemoryUse::Series& series) {
    json.field("label", &series == &memory.by_line.back() ? "all else" : describe(series.holder));
    json.key("points").array([&] {
      for (const auto& [time, bytes] : series.points) json.values(std::array{to_ms(time), bytes});
    });
  });
}

// What the page needs beyond the JSON report.
std::string drawing_data(const Trace& trace, const Report& report) {
  CompactJsonWriter json;
  json.object([&] {
    json.key("causes").objects(kCauses, [&](const CauseWords& words) {
      json.field("id", words.id);
      json.field("label", words.label);
      json.field("colour", words.colour);
    });
    json.field("per_step", report.per_step());
    json.field("all_of_a_phase", kAllOfAPhase);
    json.field("remark_on_cost", remark_on_cost(report));
    json.key("speed_curve").array([&] {
      for (const auto& [gpu, program] : report.speed_curve) json.values(std::array{gpu, program});
    });
    step_times(json, report.window.steps);
    phase_strip(json, report);
    scope_paths(json, report);
    json.key("typical_step")
        .object_or_null(report.closeup ? report.closeup->step : std::nullopt,
                        [&](const Interval& step) {
                          json.milliseconds("start_ms", static_cast<double>(step.start));
                          json.milliseconds("end_ms", static_cast<double>(step.end));
                        });
    json.key("readings").objects(report.shown_devices(), [&](const auto& used) {
      readings(json, trace.devices[used.device]);
      memory_by_line(json, used.memory);
    });
    json.key("timeline").object([&] { timeline(json, pack_timeline(trace, report)); });
  });
  return json.text();
}

// Template names run to kilobytes each.
Report with_fewer_kernels(Report report) {
  constexpr std::size_t kMostKernels = 300;
  constexpr std::size_t kLongestName = 2000;
  report.kernels.resize(std::min(report.kernels.size(), kMostKernels));
  for (KernelRow& kernel : report.kernels) {
    if (kernel.name.size() > kLongestName)
      kernel.name = shorten(short_name(kernel.name), kLongestName);
  }
  return report;
}

}  // namespace

std::string render_html(const Trace& trace, const Report& report) {
  return fill_page(kPage, render_json(with_fewer_kernels(report)), drawing_data(trace, report));
}

bool is_report_page(std::string_view head) { return first_field_of_page(head) == "verdict"; }
}  // namespace gpuwhy
