#include "analysis/predictions.hpp"

#include "analysis/other_gpus.hpp"

namespace gpuwhy {
namespace {

template <class Rows, class Matches>
auto* find_row(const Rows& rows, Matches matches) {
  const auto found = std::ranges::find_if(rows, matches);
  return found != rows.end() ? &*found : nullptr;
}

class PredictionJoiner {
 public:
  PredictionJoiner(std::span<const Report* const> reports, const JoinShares& join)
      : reports_(reports), join_(join) {}

  // `speedup_in(report)` is a report's own figure.
  template <class SpeedupIn>
  double speedup(std::string_view id, SpeedupIn speedup_in) const {
    constexpr double kLeastShare = 1e-3;
    std::vector<double> remaining;
    remaining.reserve(reports_.size());
    for (const Report* report : reports_) remaining.push_back(1 / speedup_in(*report));
    return 1 / std::max(kLeastShare, join_(id, remaining));
  }

  // A report that has nothing for a fix to work on gains nothing from it.
  Speedup range(const std::string& id) const {
    const auto joined = [&](double Speedup::*member) {
      return speedup(id, [&](const Report& report) {
        const auto* row = find_row(report.what_if, [&](const WhatIf& one) { return one.id == id; });
        return row != nullptr && row->speedup ? (*row->speedup).*member : 1.0;
      });
    };
    return {joined(&Speedup::likely), joined(&Speedup::low), joined(&Speedup::high)};
  }

 private:
  std::span<const Report* const> reports_;
  const JoinShares& join_;
};

// One row for each id, in the order that they first occur.
std::vector<WhatIf> best_wordings(std::span<const Report* const> reports,
                                  std::span<const double> weights) {
  std::vector<WhatIf> rows;
  std::vector<double> scores;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    for (const WhatIf& row : reports[i]->what_if) {
      const std::size_t at = std::ranges::find(rows, row.id, &WhatIf::id) - rows.begin();
      // A card that cannot be priced in one report cannot be priced for the whole.
      const double score = !row.speedup   ? std::numeric_limits<double>::max()
                           : row.is_fix() ? weights[i] * (1 - 1 / row.speedup->likely)
                                          : static_cast<double>(row.advice.size());
      if (at == rows.size()) {
        rows.push_back(row);
        scores.push_back(score);
      } else if (score > scores[at]) {
        rows[at] = row;
        scores[at] = score;
      }
    }
  }
  return rows;
}

}  // namespace

void join_predictions(std::span<const Report* const> reports, std::span<const double> weights,
                      const JoinShares& join, Report& whole) {
  const PredictionJoiner joiner(reports, join);
  whole.what_if = best_wordings(reports, weights);
  for (WhatIf& row : whole.what_if) {
    if (!row.speedup) continue;
    row.speedup = joiner.range(row.id);
    if (!row.is_fix())
      row.title =
          without_replay(parse_other_gpu(row.id.substr(row.id.find(':') + 1)), row.speedup).title;
  }
  whole.fixes.clear();
  for (const auto& words : kCauses) {
    Fix fix{words.cause};
    const auto* row =
        find_row(whole.what_if, [&](const WhatIf& one) { return one.id == id_of(fix); });
    if (row == nullptr) continue;
    fix.speedup = *row->speedup;
    fix.real_speedup = joiner.speedup(row->id, [&](const Report& report) {
      const auto* own =
          find_row(report.fixes, [&](const Fix& one) { return one.cause == fix.cause; });
      return own != nullptr ? own->real_speedup : 1.0;
    });
    whole.fixes.push_back(fix);
  }
  std::ranges::stable_sort(whole.fixes, std::greater{}, &Fix::real_speedup);

  whole.speed_curve = (*std::ranges::max_element(reports, {}, [](auto* one) {
                        return one->speed_curve.size();
                      }))->speed_curve;
  for (std::size_t i = 0; i < whole.speed_curve.size(); ++i) {
    whole.speed_curve[i].second = joiner.speedup({}, [&](const Report& report) {
      return report.speed_curve.empty() ? 1.0 : report.speed_curve[i].second;
    });
  }
}

void order_fixes(Report& report) {
  std::ranges::stable_sort(report.what_if, std::greater{}, [&](const WhatIf& row) {
    return std::pair(row.id == id_of(Fix{report.cause}), row.is_fix() ? row.speedup->likely : 0);
  });
}

}  // namespace gpuwhy
