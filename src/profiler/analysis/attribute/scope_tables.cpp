#include "profiler/analysis/attribute/scope_tables.hpp"

#include <map>

#include "base/strings.hpp"
#include "profiler/analysis/numbers.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

std::string name_of_work(const Trace& trace, const ScopeFacts& facts, const GpuActivity& activity) {
  if (!facts.name.empty()) return std::string(facts.name);
  if (!activity.is_kernel()) return activity.kind == ActivityKind::set ? "memset" : "memcpy";
  const std::string name = short_name(trace.names[activity.name]);
  return name.empty() ? "kernel" : name;
}

struct ScopeSum {
  const GpuActivity* longest = nullptr;
  ScopeRow amounts;
  std::array<Nanos, 5> by_limit{};
};

ScopeRow row_of(const Classification& classes, const Scopes& scopes, const ScopeSum& sum) {
  const Trace& trace = classes.trace;
  const GpuActivity& activity = *sum.longest;
  const Label& label = scopes.label_of(activity);
  ScopeRow row = sum.amounts;
  if (label.scope == kNone) return row;
  const ScopeFacts& facts = scopes.facts_of(activity);
  row.pass = facts.pass;
  row.module = facts.module;
  if (facts.line != kNone) row.place = classes.place_of(facts.line);
  row.name = name_of_work(trace, facts, activity);
  if (label.has_shapes && !facts.name.empty())
    row.inputs = trace.names[trace.scopes[label.scope].inputs];
  row.limit = static_cast<Limit>(std::ranges::max_element(sum.by_limit) - sum.by_limit.begin());
  const Precision precision = scopes.precision_of(activity);
  const bool is_typed = facts.work->type->bytes > 0 && !facts.name.empty();
  row.dtype =
      is_typed && precision != Precision::tf32 ? facts.work->type->name : name_of(precision);
  if (const Card* card = scopes.card_for(activity);
      card != nullptr && precision != Precision::unknown)
    row.peak_tflops = gemm_tflops(*card, precision);
  return row;
}

// Near the middle, and the nearest of those to the median.
std::optional<Interval> typical_step(const Window& window) {
  constexpr Index kReach = 8;
  if (!window.steps || window.steps->each.empty()) return std::nullopt;
  const Steps& steps = *window.steps;
  const Nanos usual = median(steps.durations());
  const auto first = steps.each.begin() + std::max(0, steps.count() / 2 - kReach);
  const auto last = steps.each.begin() + std::min(steps.count(), steps.count() / 2 + kReach);
  return *std::ranges::min_element(first, last, {},
                                   [&](const Step& step) { return std::abs(step.time - usual); });
}

class CloseupMaker {
 public:
  CloseupMaker(const Classification& classes, const Scopes& scopes, Closeup& closeup)
      : classes_(classes), scopes_(scopes), closeup_(closeup) {}

  void add(const GpuActivity& activity) {
    if (scopes_.label_of(activity).scope == kNone) return open_.clear();
    const ScopeFacts& facts = scopes_.facts_of(activity);
    extend(activity, Grouping::pass, std::string(id_of(facts.pass)));
    extend(activity, Grouping::module, facts.module);
    extend(activity, Grouping::line,
           facts.line != kNone ? describe(classes_.place_of(facts.line)) : "");
    extend(activity, Grouping::operation, name_of_work(classes_.trace, facts, activity));
  }

 private:
  // A span that ends also ends those within it.
  void extend(const GpuActivity& activity, Grouping level, const std::string& text) {
    const auto [entry, added] = labels_.try_emplace(text, size_of(closeup_.labels));
    if (added) closeup_.labels.push_back(text);
    Open& open = open_[{activity.device, level}];
    if (level == Grouping::pass) is_broken_ = false;
    is_broken_ = is_broken_ || open.label != entry->second;
    open.label = entry->second;
    if (text.empty()) return;
    if (is_broken_) {
      open.span = closeup_.spans.size();
      closeup_.spans.push_back({activity, activity.device, level, open.label});
    }
    Closeup::Span& span = closeup_.spans[open.span];
    span.end = std::max(span.end, activity.end);
  }

  struct Open {
    Index label = kNone;
    std::size_t span = 0;
  };

  const Classification& classes_;
  const Scopes& scopes_;
  Closeup& closeup_;
  StringMap<Index> labels_;
  std::map<std::pair<Index, Grouping>, Open> open_;
  bool is_broken_ = false;
};

}  // namespace

std::vector<ScopeRow> list_scopes(const Classification& classes, const Scopes& scopes,
                                  const KernelLimits& limits, const TimeSet& window) {
  // Past this, the shortest rows lose their shapes, and so are fewer.
  constexpr std::size_t kMostSizedRows = 3000;
  std::map<std::tuple<Index, Index, bool, Index>, ScopeSum> sums;
  for (const GpuActivity& activity : classes.trace.activities) {
    const Nanos time = window.overlap(activity);
    if (time == 0) continue;
    const Label& label = scopes.label_of(activity);
    const bool goes_by_kernel = label.scope != kNone && scopes.facts_of(activity).name.empty();
    ScopeSum& sum =
        sums[{label.scope, label.site, label.has_shapes, goes_by_kernel ? activity.name : 0}];
    const bool is_main = is_gemm(classes.kernel_kinds.of(activity));
    if (sum.longest == nullptr ||
        std::pair(is_main, activity.duration()) >
            std::pair(is_gemm(classes.kernel_kinds.of(*sum.longest)), sum.longest->duration()))
      sum.longest = &activity;
    const auto whole = static_cast<double>(activity.duration());
    ScopeRow& row = sum.amounts;
    const double part = static_cast<double>(time) / whole;
    row.time += part * whole;
    row.calls += part * label.calls;
    row.flops += part * label.flops;
    row.model_flops += part * label.model_flops;
    row.bytes += part * label.bytes;
    row.gemm_time += is_main ? part * whole : 0;
    row.unsized_gemm_time += is_main && label.flops == 0 ? part * whole : 0;
    if (label.scope != kNone) sum.by_limit[static_cast<int>(limits.of(activity))] += time;
  }
  std::vector<ScopeRow> rows;
  rows.reserve(sums.size());
  for (const auto& [key, sum] : sums) rows.push_back(row_of(classes, scopes, sum));
  rows = grouped(rows, Grouping::scope);
  if (rows.size() <= kMostSizedRows) return rows;
  for (ScopeRow& row : std::span(rows).subspan(kMostSizedRows)) row.inputs.clear();
  return grouped(rows, Grouping::scope);
}

std::shared_ptr<const Closeup> make_closeup(const Classification& classes, const Scopes& scopes,
                                            const Window& window) {
  constexpr std::ptrdiff_t kActivitiesBefore = 10'000, kActivitiesAfter = 30'000;
  auto closeup = std::make_shared<Closeup>(Closeup{typical_step(window)});
  const auto& all = classes.trace.activities;
  const std::ptrdiff_t middle =
      std::ranges::lower_bound(all, closeup->step.value_or(window.hull()).start, {},
                               &GpuActivity::start) -
      all.begin();
  CloseupMaker maker(classes, scopes, *closeup);
  const std::ptrdiff_t end = std::min(std::ssize(all), middle + kActivitiesAfter);
  for (auto at = std::max<std::ptrdiff_t>(0, middle - kActivitiesBefore); at < end; ++at)
    maker.add(all[at]);
  return closeup;
}

}  // namespace gpuwhy
