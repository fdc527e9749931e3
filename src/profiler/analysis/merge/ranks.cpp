#include "profiler/analysis/merge/ranks.hpp"

#include <fmt/format.h>

#include <numeric>

#include <set>
#include "base/text.hpp"
#include "profiler/analysis/attribute/failures.hpp"
#include "profiler/analysis/merge/predictions.hpp"
#include "profiler/analysis/merge/straggler.hpp"
#include "profiler/analysis/numbers.hpp"
#include "profiler/analysis/rules/summary.hpp"
#include "profiler/analysis/rules/verdict.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

constexpr double kDecisiveWait = 0.1;
constexpr std::size_t kMostWarnings = 10;

RankRow row_of(const RankResult& result) {
  const Report& report = result.report;
  return {*result.rank.number,
          result.rank.host,
          report.cause,
          report.mean_step,
          share_of(report, Cause::gpu),
          0,
          share_of(report, Cause::collective),
          report.run};
}

// A warning that all ranks have is given once.
std::vector<std::string> join_warnings(const std::vector<RankResult>& results) {
  std::vector<std::pair<std::string, std::vector<std::int64_t>>> found;
  std::map<std::string, std::size_t> places;
  for (const RankResult& result : results) {
    std::vector<std::string> own = result.report.warnings;
    if (!result.report.has_verdict())
      own.insert(own.begin(), "Left out of the verdict. " + result.report.summary);
    for (const std::string& text : own) {
      const auto [place, added] = places.try_emplace(text, found.size());
      if (added) found.push_back({text, {}});
      found[place->second].second.push_back(*result.rank.number);
    }
  }
  std::vector<std::string> warnings;
  for (const auto& [text, ranks] : found) {
    if (warnings.size() == kMostWarnings) {
      warnings.push_back(
          fmt::format("There are {} more warnings. Report on one rank's file to see its own.",
                      found.size() - kMostWarnings));
      break;
    }
    warnings.push_back(ranks.size() == results.size() ? text
                       : ranks.size() == 1            ? fmt::format("Rank {}: {}", ranks[0], text)
                                           : fmt::format("Rank {} and {} more: {}", ranks[0],
                                                         ranks.size() - 1, text));
  }
  return warnings;
}

// A finding that all ranks have is given once, in the shown rank's words.
std::vector<Finding> join_findings(const std::vector<RankResult>& results, std::int64_t shown) {
  std::map<std::string, std::set<std::int64_t>> holders;
  for (const RankResult& result : results) {
    for (const Finding& finding : result.report.findings)
      holders[finding.id].insert(*result.rank.number);
  }
  std::vector<Finding> findings;
  for (const RankResult& result : results) {
    for (Finding finding : result.report.findings) {
      if (holders[finding.id].size() < results.size()) finding.rank = result.rank.number;
      if (finding.rank || result.rank.number == shown) findings.push_back(std::move(finding));
    }
  }
  std::ranges::stable_sort(findings, {}, &Finding::rank);
  return findings;
}

void join_failures(const std::vector<RankResult>& results, Report& whole) {
  whole.failed_calls.clear();
  whole.crash.reset();
  for (const RankResult& result : results) {
    for (FailedCall failure : result.report.failed_calls) {
      failure.rank = result.rank.number;
      whole.failed_calls.push_back(std::move(failure));
    }
    if (whole.crash || !result.report.crash) continue;
    whole.crash = result.report.crash;
    whole.crash->first_report.rank = result.rank.number;
  }
  // What only one rank met says more than what all did, so each kind of error leads once.
  std::set<std::pair<std::string, int>> seen;
  std::vector<FailedCall> first_of_kind;
  std::vector<FailedCall> repeats;
  for (FailedCall& failure : whole.failed_calls) {
    const bool is_new = seen.emplace(failure.call, failure.code).second;
    (is_new ? first_of_kind : repeats).push_back(std::move(failure));
  }
  whole.failed_calls = std::move(first_of_kind);
  std::ranges::move(repeats, std::back_inserter(whole.failed_calls));
}

class RankJoiner {
 public:
  explicit RankJoiner(std::vector<RankResult>& results) : results_(results) {
    for (RankResult& result : results) {
      ranks_.rows.push_back(row_of(result));
      ranks_.world_size = std::max(ranks_.world_size, result.rank.world_size);
      if (result.report.has_verdict()) analysed_.push_back(&result);
    }
  }

  Report join() {
    if (analysed_.empty()) {
      // Where any rank is unknown, so is the job.
      const auto shown =
          std::ranges::max_element(results_, {}, [](const auto& one) { return one.report.cause; });
      whole_ = shown->report;
      ranks_.shown = *shown->rank.number;
    } else {
      analyse();
    }
    list_devices();
    whole_.findings = join_findings(results_, ranks_.shown);
    join_failures(results_, whole_);
    whole_.warnings = join_warnings(results_);
    if (ranks_.world_size > std::ssize(results_)) {
      whole_.warnings.insert(whole_.warnings.begin(),
                             fmt::format("Only {} of the job's {} ranks are here. Waiting for one "
                                         "of the others counts as communication.",
                                         results_.size(), *ranks_.world_size));
    }
    whole_.ranks = std::move(ranks_);
    return std::move(whole_);
  }

 private:
  void analyse() {
    const RankWaits waits = measure_waits(analysed_);
    const auto slow = find_straggler(analysed_, waits);
    const RankResult& shown = *analysed_[slow ? slow->index : usual_rank(waits)];
    whole_ = shown.report;
    whole_.plan.reset();  // One rank's plan leaves out its waits for the others.
    ranks_.shown = *shown.rank.number;
    ranks_.matched_by_order = waits.matched_by_order;
    average(waits);
    predict(waits);
    whole_.cause = choose_cause(whole_);
    if (slow) blame(*slow);
    whole_.summary =
        whole_.cause == Cause::collective ? summarise_ranks(whole_, ranks_) : summarise(whole_);
    order_fixes(whole_);
  }

  static std::size_t usual_rank(const RankWaits& waits) {
    std::vector<std::size_t> order(waits.waiting.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return waits.waiting[i]; });
    return order[(order.size() - 1) / 2];
  }

  // Ranks run in lockstep, so their mean shares are scaled to the shown rank's window.
  void average(const RankWaits& waits) {
    const double each =
        static_cast<double>(whole_.window.total()) / static_cast<double>(analysed_.size());
    whole_.breakdown = whole_.certain_idle = {};
    whole_.profiler_cost = 0;
    for (std::size_t i = 0; i < analysed_.size(); ++i) {
      const Report& own = analysed_[i]->report;
      for (const auto& words : kCauses)
        whole_.breakdown[words.cause] += each * share_of(own, words.cause);
      whole_.certain_idle.add(own.certain_idle, share(each, own.breakdown.total()));
      *whole_.profiler_cost += each * share(own.profiler_cost.value_or(0), own.breakdown.total());
      RankRow& row = ranks_.rows[analysed_[i] - results_.data()];
      row.waiting = waits.waiting[i];
      row.communicating -= row.waiting;
      ranks_.waiting += each * row.waiting;
      ranks_.communicating += each * row.communicating;
    }
  }

  // After a change, the job goes as fast as the rank that is then slowest.
  void predict(const RankWaits& waits) {
    std::vector<const Report*> reports;
    std::vector<double> weights;
    for (const RankResult* result : analysed_) {
      reports.push_back(&result->report);
      weights.push_back(1);
    }
    join_predictions(
        reports, weights,
        [&](std::string_view id, std::span<const double> remaining) {
          double slowest = 0;
          for (std::size_t i = 0; i < remaining.size(); ++i) {
            slowest =
                std::max(slowest, remaining[i] - (id == "fix:collective" ? 0 : waits.steady[i]));
          }
          return slowest;
        },
        whole_);
  }

  void blame(const SlowRank& slow) {
    ranks_.straggler = slow.straggler;
    ranks_.straggler->description = describe_straggler(ranks_);
    for (WhatIf& row : whole_.what_if) {
      if (row.id == "fix:collective") row.id = "fix:communication";
    }
    // Trouble that all ranks have can outweigh one being slower still.
    double best_saving = 0;
    for (const WhatIf& row : whole_.what_if)
      best_saving = std::max(best_saving, saving(row.unprofiled_speedup));
    const double gain = 1 / (1 - std::min(slow.holds_up, 0.999));
    whole_.what_if.push_back(
        {.id = fix_id(Cause::collective),
         .speedup = Speedup{gain, 1 / (1 - slow.holds_up / 2), gain},
         .title = fmt::format("Make rank {} as fast as the others.", slow.straggler.rank),
         .advice = slow.straggler.cause == Cause::gpu
                       ? "Its kernels take longer: check its share of the work, and its GPU's heat "
                         "and clocks."
                       : "Check its share of the data, what it alone logs or saves, and the load "
                         "on its host.",
         .cause = Cause::collective,
         .rule = "straggler",
         .family = "straggler",
         .unprofiled_speedup = gain});
    if (slow.holds_up >= kDecisiveWait && slow.holds_up >= best_saving / 2)
      whole_.cause = Cause::collective;
  }

  void list_devices() {
    whole_.devices.clear();
    for (const RankResult& result : results_) {
      const double scale = share(whole_.breakdown.total(), result.report.breakdown.total());
      for (DeviceReport device : result.report.devices) {
        device.rank = result.rank.number;
        device.shown = device.rank == ranks_.shown;
        for (MemoryHolder& holder : device.memory.held_at_failure) holder.rank = device.rank;
        for (MemoryHolder& holder : device.memory.held_at_peak) holder.rank = device.rank;
        if (device.repeated) {
          const auto first =
              std::find_if(whole_.devices.rbegin(), whole_.devices.rend(),
                           [&](const auto& one) { return one.device == device.device; });
          if (first != whole_.devices.rend()) {
            first->shown = first->shown || device.shown;
            std::ranges::move(device.memory.held_at_failure,
                              std::back_inserter(first->memory.held_at_failure));
            continue;
          }
        }
        if (device.breakdown) {
          for (const auto& words : kCauses) (*device.breakdown)[words.cause] *= scale;
        }
        if (device.sensors.joules) *device.sensors.joules *= scale;
        // Its times are on another clock.
        if (!device.shown) device.memory.over_time.clear();
        if (!device.shown) device.memory.by_line.clear();
        whole_.devices.push_back(std::move(device));
      }
    }
  }

  std::vector<RankResult>& results_;
  std::vector<const RankResult*> analysed_;
  Ranks ranks_;
  Report whole_;
};

}  // namespace

Report join_ranks(std::vector<RankResult> results) {
  if (results.size() > 1) {
    number_ranks(results);
    std::ranges::stable_sort(results, {}, [](const RankResult& one) { return *one.rank.number; });
  }
  Report report = results.size() > 1 ? RankJoiner(results).join() : std::move(results[0].report);
  lead_with_crash(report);
  return report;
}

void number_ranks(std::vector<RankResult>& results) {
  if (std::ranges::all_of(results,
                          [](const RankResult& one) { return one.rank.number.has_value(); }))
    return;
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].rank.number = static_cast<std::int64_t>(i);
    results[i].report.warnings.emplace_back(
        "The ranks have no numbers of their own, so they are counted by file and then by GPU.");
  }
}

}  // namespace gpuwhy
