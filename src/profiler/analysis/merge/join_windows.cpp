#include "profiler/analysis/merge/join_windows.hpp"

#include <numeric>
#include <utility>

#include <fmt/format.h>
#include "base/median.hpp"
#include "base/text.hpp"
#include "profiler/analysis/attribute/sensors.hpp"
#include "profiler/analysis/merge/join_phases.hpp"
#include "profiler/analysis/merge/predictions.hpp"
#include "profiler/analysis/numbers.hpp"
#include "profiler/analysis/phases/launch_sequence.hpp"
#include "profiler/analysis/rules/verdict.hpp"

namespace gpuwhy {
namespace {

// One window may take identical layers for steps where another shows the wait that ends them all.
void agree_on_steps(std::vector<WeightedWindow>& windows) {
  std::vector<double> marked;
  for (const WeightedWindow& one : windows) {
    const auto& steps = one.report.window.steps;
    if (steps && !steps->only_kernels_mark) marked.push_back(one.report.kernels_per_step());
  }
  const double whole_step = median(marked);
  for (WeightedWindow& one : windows) {
    auto& steps = one.report.window.steps;
    if (!steps || !steps->only_kernels_mark) continue;
    const double ratio = share(whole_step, one.report.kernels_per_step());
    if (ratio < 1.5 || ratio > steps->count() || std::abs(ratio / std::round(ratio) - 1) > 0.02)
      continue;
    const auto parts = static_cast<Index>(std::lround(ratio));
    const Index count = steps->count() / parts;
    for (Index i = 0; i < count; ++i) {
      const auto first = steps->each.begin() + static_cast<std::ptrdiff_t>(i) * parts;
      Step whole{{first->start, first[parts - 1].end}};
      std::for_each_n(first, parts, [&](const Step& part) { whole.time += part.time; });
      steps->each[i] = whole;
    }
    steps->each.resize(count);
    steps->set_aside /= parts;
    steps->unseen /= parts;
    steps->unlisted /= parts;
    steps->only_kernels_mark = steps->may_be_inner_loop = false;
    *one.report.mean_step *= parts;
  }
}

void add_parts(const std::vector<Location::Part>& parts, std::vector<Location::Part>& sums) {
  for (const Location::Part& part : parts) {
    const auto same = std::ranges::find_if(sums, [&](const Location::Part& sum) {
      return sum.function == part.function && sum.file == part.file && sum.line == part.line;
    });
    if (same == sums.end()) {
      sums.push_back(part);
    } else {
      same->idle += part.idle;
    }
  }
  std::ranges::stable_sort(sums, std::greater{}, &Location::Part::idle);
}

// A window may be too short to show what its steps are for, so their kernels decide.
bool is_same_phase(const Report& a, const Report& b) {
  if (!is_loop(a.kind) || !is_loop(b.kind)) return a.kind == b.kind;
  const bool may_be_same =
      a.kind == b.kind || a.kind == PhaseKind::steps || b.kind == PhaseKind::steps;
  const bool one_trains = (a.kind == PhaseKind::training) != (b.kind == PhaseKind::training);
  return may_be_same && similarity_of_kernels(a, b) >= (one_trains ? 0.9 : kSameKind);
}

// Where most of the time shows no steps, they are longer than a window, and what repeats within
// one is only a part of them.
void drop_rare_steps(std::vector<WeightedWindow>& windows) {
  double with_steps = 0;
  double without = 0;
  for (const WeightedWindow& one : windows) {
    if (is_loop(one.report.kind)) with_steps += one.stands_for;
    if (one.report.kind == PhaseKind::no_loop) without += one.stands_for;
  }
  for (WeightedWindow& one : windows) {
    Report& report = one.report;
    if (with_steps >= without) {
      if (report.kind == PhaseKind::no_loop) report.kind = PhaseKind::other;
    } else if (is_loop(report.kind) || report.kind == PhaseKind::other) {
      report.kind = PhaseKind::no_loop;
      report.window.steps.reset();
      report.mean_step.reset();
    }
  }
}

// Each window's times are weighted by the time that it stands for, and so that they still sum to
// the time analysed.
class WindowJoiner {
 public:
  WindowJoiner(const std::vector<WeightedWindow>& windows, Report& whole) : whole_(whole) {
    double represented = 0;
    for (const WeightedWindow& one : windows) {
      represented += one.stands_for;
      analysed_ += one.report.window.total();
    }
    if (represented > static_cast<double>(analysed_)) whole_.stands_for = represented;
    for (const WeightedWindow& one : windows) {
      reports_.push_back(&one.report);
      shares_.push_back(one.stands_for / represented);
      weights_.push_back(share(shares_.back() * static_cast<double>(analysed_),
                               static_cast<double>(one.report.window.total())));
    }
  }

  void join() {
    join_steps();
    whole_.profiler_cost = 0;
    for (std::size_t i = 0; i < reports_.size(); ++i) {
      whole_.breakdown.add(reports_[i]->breakdown, weights_[i]);
      whole_.certain_idle.add(reports_[i]->certain_idle, weights_[i]);
      *whole_.profiler_cost += weights_[i] * reports_[i]->profiler_cost.value_or(0);
    }
    for (DeviceReport& device : whole_.devices) join_device(device);
    join_tables();
    join_predictions(
        reports_, shares_,
        [&](std::string_view, std::span<const double> remaining) {
          return std::inner_product(remaining.begin(), remaining.end(), shares_.begin(), 0.0);
        },
        whole_);
    for (WhatIf& row : whole_.what_if) count_calls_of_run(row);
    whole_.cause = choose_cause(whole_);
    order_fixes(whole_);
    take_remarks();
  }

 private:
  void join_steps() {
    Window& window = whole_.window;
    double count = 0;
    for (std::size_t i = 0; i < reports_.size(); ++i) {
      const Window& own = reports_[i]->window;
      for (const Interval& part : own.parts()) window.append(part);
      window.startup.processes += own.startup.processes;
      if (!own.steps) continue;
      count += share(weights_[i], reports_[i]->per_step());
      if (!window.steps) {
        window.steps = own.steps;
        continue;
      }
      window.steps->unlisted += own.steps->unlisted;
      window.steps->set_aside += own.steps->set_aside;
      window.steps->unseen += own.steps->unseen;
      window.steps->each.insert(window.steps->each.end(), own.steps->each.begin(),
                                own.steps->each.end());
    }
    if (!window.steps) return;
    whole_.mean_step = share(static_cast<double>(analysed_), count);
    for (const Report* report : reports_) {
      if (!whole_.untraced_step) whole_.untraced_step = report->untraced_step;
    }
    if (whole_.is_coarse()) whole_.untraced_step = median(window.steps->durations());
  }

  void count_calls_of_run(WhatIf& row) const {
    if (!row.calls) return;
    const double to_run =
        share(whole_.stands_for.value_or(analysed_), static_cast<double>(analysed_));
    double count = 0;
    for (std::size_t i = 0; i < reports_.size(); ++i) {
      for (const WhatIf& own : reports_[i]->what_if) {
        if (own.id == row.id && own.calls && own.calls->call == row.calls->call)
          count += to_run * weights_[i] * static_cast<double>(own.calls->count);
      }
    }
    row.calls->count = std::llround(count);
    row.title =
        fmt::format("{} ({}, {}{}).", row.title.substr(0, row.title.find(" (")), row.calls->call,
                    whole_.stands_for ? "about " : "", count_of(row.calls->count, "call"));
  }

  void join_device(DeviceReport& device) const {
    std::vector<std::pair<Sensors, double>> readings;
    Breakdown sum;
    for (std::size_t i = 0; i < reports_.size(); ++i) {
      const auto& devices = reports_[i]->devices;
      const auto own = std::ranges::find(devices, device.device, &DeviceReport::device);
      if (own != devices.end()) readings.emplace_back(own->sensors, shares_[i]);
      if (own != devices.end() && own->breakdown) {
        sum.add(*own->breakdown, weights_[i]);
      } else {
        const Cause idle = reports_[i]->kernels.empty() ? reports_[i]->cause : Cause::unused;
        sum[idle] += shares_[i] * static_cast<double>(analysed_);
      }
    }
    if (sum[Cause::gpu] > 0) device.breakdown = sum;
    device.sensors = join_sensors(readings, analysed_);
  }

  // Rows with the same key become one, in which `amounts` and any count are summed.
  template <class Row, class KeyOf, class... Amounts>
  void join_rows(std::vector<Row> Report::*table, KeyOf key_of, double Row::*order,
                 Amounts... amounts) {
    std::map<decltype(key_of(Row{})), Row> rows;
    for (std::size_t i = 0; i < reports_.size(); ++i) {
      for (Row row : reports_[i]->*table) {
        for (double Row::*amount : {order, amounts...}) row.*amount *= weights_[i];
        if constexpr (requires { row.within; }) {
          for (Location::Part& part : row.within) part.idle *= weights_[i];
        }
        if constexpr (requires { row.count; })
          row.count = std::max<std::int64_t>(1, scaled(row.count, weights_[i]));
        const auto [entry, added] = rows.try_emplace(key_of(row), row);
        if (added) continue;
        if constexpr (requires { row.within; }) add_parts(row.within, entry->second.within);
        for (double Row::*amount : {order, amounts...}) entry->second.*amount += row.*amount;
        if constexpr (requires { row.count; }) entry->second.count += row.count;
      }
    }
    whole_.*table = ranked(rows, order);
  }

  void join_tables() {
    const auto place = [](const Place& row) {
      return std::tuple(row.file, row.line, row.function);
    };
    const auto name = [](const auto& row) { return row.name; };
    join_rows(&Report::locations, place, &Location::idle);
    join_rows(
        &Report::call_sites, [&](const CallSite& row) { return std::pair(place(row), row.call); },
        &CallSite::time);
    join_rows(&Report::kernels, name, &KernelRow::time);
    join_scopes();
    join_rows(
        &Report::copies, [](const CopyRow& row) { return std::pair(row.kind, row.host_memory); },
        &CopyRow::time, &CopyRow::bytes);
    join_rows(&Report::ranges, name, &RangeRow::cpu_time, &RangeRow::gpu_time);
  }

  void join_scopes() {
    for (std::size_t i = 0; i < reports_.size(); ++i) {
      for (ScopeRow row : reports_[i]->scopes) {
        row.add(ScopeRow(row), weights_[i] - 1);
        whole_.scopes.push_back(std::move(row));
      }
      whole_.scopes = grouped(whole_.scopes, Grouping::scope);
      if (reports_[i]->memory_gb_per_s) whole_.memory_gb_per_s = reports_[i]->memory_gb_per_s;
      if (!whole_.closeup) whole_.closeup = reports_[i]->closeup;
    }
  }

  // Warnings and findings quote figures, so they are taken from the window with most GPU work.
  void take_remarks() {
    std::size_t typical = 0;
    const auto work = [&](std::size_t i) {
      return weights_[i] * reports_[i]->breakdown[Cause::gpu];
    };
    for (std::size_t i = 0; i < reports_.size(); ++i) {
      if (work(i) > work(typical)) typical = i;
    }
    whole_.warnings = reports_[typical]->warnings;
    whole_.record_next = reports_[typical]->record_next;
    whole_.plan = reports_[typical]->plan;
    whole_.underfills_gpu = reports_[typical]->underfills_gpu;
    if (whole_.window.steps && reports_.size() > 2) whole_.record_next.clear();
    whole_.findings = reports_[typical]->findings;
    std::erase_if(whole_.findings, [](const Finding& one) {
      return one.id.ends_with("_throttling") || one.id == "shared_gpu";
    });
    for (const DeviceReport& device : whole_.devices) {
      for (Finding& finding : sensor_findings(device))
        whole_.findings.push_back(std::move(finding));
    }
  }

  Report& whole_;
  std::vector<const Report*> reports_;
  std::vector<double> shares_;   // of the job
  std::vector<double> weights_;  // on a window's times
  Nanos analysed_ = 0;
};

}  // namespace

std::vector<Report> join_windows(std::vector<WeightedWindow> windows, const Report& whole) {
  constexpr std::size_t kMostPhases = 24;
  drop_rare_steps(windows);
  std::vector<std::vector<WeightedWindow>> groups;
  for (WeightedWindow& one : windows) {
    auto group = std::ranges::find_if(groups, [&](const auto& others) {
      const Report& other = others.front().report;
      return is_same_phase(other, one.report) ||
             (groups.size() >= kMostPhases && other.kind == one.report.kind);
    });
    if (group == groups.end()) group = groups.emplace(group);
    group->push_back(std::move(one));
  }
  std::vector<Report> phases;
  for (std::vector<WeightedWindow>& group : groups) {
    agree_on_steps(group);
    Report& phase = phases.emplace_back(whole);
    phase.kind = group.front().report.kind;
    for (WeightedWindow& one : group) {
      if (phase.kind == PhaseKind::steps) phase.kind = one.report.kind;
      const std::vector<StallRow> stalls = std::exchange(one.report.stalls, {});
      phase.stalls.insert(phase.stalls.end(), stalls.begin(), stalls.end());
      const Report& own = one.report;
      phase.windows.push_back(
          {own.window.hull(), own.cause, own.breakdown, own.mean_step, own.kernel_count()});
    }
    WindowJoiner(group, phase).join();
  }
  return phases;
}

}  // namespace gpuwhy
