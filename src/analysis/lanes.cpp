#include "analysis/lanes.hpp"

#include <numeric>

namespace gpuwhy {
namespace {

constexpr double kMostOverlapInTurns = 0.05;
// A lane with less kernel time than this, against the main lane's, only serves it.
constexpr double kFollowerShare = 0.2;

// The share of `calls` that start while one of `others` is under way.
double share_inside(const std::vector<Interval>& calls, const std::vector<Interval>& others) {
  const auto inside = std::ranges::count_if(calls, [&](const Interval& call) {
    const auto next = std::ranges::upper_bound(others, call.start, {}, &Interval::start);
    return next != others.begin() && std::prev(next)->holds(call.start);
  });
  return share(static_cast<double>(inside), static_cast<double>(calls.size()));
}

bool take_turns(const std::vector<Interval>& a, const std::vector<Interval>& b) {
  return share_inside(a, b) < kMostOverlapInTurns && share_inside(b, a) < kMostOverlapInTurns;
}

}  // namespace

std::vector<Index> assign_lanes(const Trace& trace, std::vector<Lane>& lanes) {
  std::vector<Nanos> work(trace.threads.size());
  for (const Operation& operation : trace.operations) {
    if (operation.call == kNone) continue;
    work[trace.calls[operation.call].thread] +=
        1 + (operation.is_kernel() ? operation.duration() : 0);
  }
  std::vector<std::vector<Interval>> calls(trace.threads.size());
  for (const Call& call : trace.calls) {
    if (work[call.thread] > 0) calls[call.thread].push_back(call);
  }
  std::vector<Index> threads(trace.threads.size());
  std::iota(threads.begin(), threads.end(), 0);
  std::ranges::stable_sort(threads, std::greater{}, [&](Index thread) { return work[thread]; });

  std::vector<Index> lane_of(trace.threads.size(), kNone);
  std::vector<std::vector<Interval>> lane_calls;
  std::vector<Nanos> lane_work;
  for (const Index thread : threads) {
    if (work[thread] == 0) break;
    const Index process = trace.threads[thread].process;
    Index lane = 0;
    while (lane < size_of(lanes) &&
           (lanes[lane].process != process || !take_turns(lane_calls[lane], calls[thread]))) {
      ++lane;
    }
    if (lane == size_of(lanes)) {
      lanes.push_back({.process = process});
      lane_calls.emplace_back();
      lane_work.push_back(0);
    }
    auto& merged = lane_calls[lane];
    const auto added = merged.insert(merged.end(), calls[thread].begin(), calls[thread].end());
    std::ranges::inplace_merge(merged, added, {}, &Interval::start);
    lane_work[lane] += work[thread];
    lane_of[thread] = lane;
  }
  for (Index lane = 1; lane < size_of(lanes); ++lane) {
    lanes[lane].follows = share(static_cast<double>(lane_work[lane]),
                                static_cast<double>(lane_work[0])) < kFollowerShare;
  }
  if (lanes.empty()) lanes.emplace_back();
  return lane_of;
}

}  // namespace gpuwhy
