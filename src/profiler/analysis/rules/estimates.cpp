#include "profiler/analysis/rules/estimates.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"
#include "base/text.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

WhatIf estimate(const Rule& rule, const Evidence& evidence, const Predictor& predictor) {
  const Change change = rule.change(evidence);
  const auto [range, gain] = predictor.predict(change.likely, change.others);
  // A fix that would slow the program is one not to make.
  const double unprofiled = std::max(1.0, gain);
  // The profiler's cost can hide a gain, by making the host the limit in its place.
  const double likely = std::max(unprofiled, range.likely);
  // Two runs of one program differ by a tenth. And the more a fix takes away, the more a small
  // error in that part weighs on what remains.
  const double margin = std::max(std::min(1.1, likely), std::pow(likely, 0.2));
  Advice advice = rule.advise(evidence);
  if (evidence.graph.trace.is_from_amd) advice.text.clear();
  if (advice.calls)
    advice.title +=
        fmt::format(" ({}, {})", advice.calls->call, count_of(advice.calls->count, "call"));
  return {.id = fix_id(rule.cause),
          .speedup = Speedup{likely, std::max(1.0, std::min(range.low, likely / margin)),
                             std::max(range.high, likely * margin)},
          .title = advice.title + ".",
          .advice = advice.text,
          .upper_bound = advice.upper_bound,
          .cause = rule.cause,
          .rule = std::string(rule.id),
          .family = std::string(rule.replaces.empty() ? rule.id : rule.replaces),
          .unprofiled_speedup = unprofiled,
          .calls = advice.calls};
}

}  // namespace

std::vector<WhatIf> estimate_fixes(const Evidence& evidence, const Predictor& predictor) {
  std::vector<WhatIf> fixes;
  const auto applies = [&](const Rule& rule) {
    return !(evidence.graph.trace.is_from_amd && rule.cause == Cause::gpu) &&
           rule.applies(evidence);
  };
  for (const Rule& rule : all_rules()) {
    if (rule.replaces.empty() && applies(rule))
      fixes.push_back(estimate(rule, evidence, predictor));
  }
  for (const Rule& rule : all_rules()) {
    if (rule.replaces.empty() || !applies(rule)) continue;
    WhatIf own = estimate(rule, evidence, predictor);
    const auto other = std::ranges::find(fixes, own.family, &WhatIf::family);
    if (other == fixes.end()) {
      fixes.push_back(std::move(own));
    } else if (rule.is_better == nullptr ||
               rule.is_better(own.unprofiled_speedup, other->unprofiled_speedup)) {
      *other = std::move(own);
    }
  }
  std::ranges::stable_sort(fixes, std::greater{}, &WhatIf::unprofiled_speedup);
  return fixes;
}

std::optional<Plan> plan_fixes(const Evidence& evidence, const Predictor& predictor) {
  constexpr std::size_t kMostStages = 3;
  constexpr double kWorthAnotherFix = 1.2;
  const Report& report = evidence.report;
  std::vector<std::pair<const WhatIf*, Scenario>> left;
  for (const WhatIf& fix : report.what_if) {
    // Host work can be made to vanish only in thought, so it is no later stage.
    if (!fix.is_fix() || (fix.upper_bound && fix.cause == Cause::host && fix.cause != report.cause))
      continue;
    left.emplace_back(&fix,
                      std::ranges::find(all_rules(), fix.rule, &Rule::id)->change(evidence).likely);
  }
  if (report.cause == Cause::gpu || left.size() < 2) return std::nullopt;
  const double best_alone =
      std::ranges::max(report.what_if, {}, &WhatIf::unprofiled_speedup).unprofiled_speedup;
  Plan plan;
  Scenario made;
  auto next = left.begin();
  const WhatIf& first = *next->first;
  double speedup = first.unprofiled_speedup;
  do {
    const WhatIf& fix = *next->first;
    std::string title = fix.title.substr(0, fix.title.find(" ("));
    if (title.ends_with('.')) title.pop_back();
    plan.stages.push_back({fix.rule, std::move(title), speedup});
    made = combined(made, next->second);
    left.erase(next);
    if (left.empty() || plan.stages.size() == kMostStages) break;
    std::vector<double> gains(left.size());
    std::ranges::transform(left, gains.begin(), [&](const auto& one) {
      return predictor.unprofiled_speedup(combined(made, one.second));
    });
    next = left.begin() + (std::ranges::max_element(gains) - gains.begin());
    speedup = gains[next - left.begin()];
  } while (speedup >= kWorthAnotherFix * plan.stages.back().speedup);
  const bool gains_more = plan.stages.back().speedup >= kWorthAnotherFix * best_alone;
  // On the same footing as the first fix's own figure.
  const double scale = first.speedup->likely / first.unprofiled_speedup;
  for (Plan::Stage& stage : plan.stages) stage.speedup *= scale;
  return gains_more ? std::optional(plan) : std::nullopt;
}

WhatIf fix_for_idle_window(Cause cause, Framework framework) {
  constexpr double kGone = 1e9;
  const char* rule = cause == Cause::input        ? "loader-workers"
                     : cause == Cause::collective ? "communication"
                                                  : "host-work";
  return {.id = fix_id(cause),
          .speedup = Speedup{kGone, 2, kGone},
          .title = "Shorten the long stretches in which the GPU gets no work.",
          .advice = phrase_for(framework, kHostWorkAdvice),
          .upper_bound = true,
          .cause = cause,
          .rule = rule,
          .family = rule,
          .unprofiled_speedup = kGone};
}

}  // namespace gpuwhy
