#include "analysis/analyse.hpp"

#include <set>
#include <utility>

#include "analysis/pieces.hpp"
#include "analysis/tables.hpp"
#include "trace/slicer.hpp"

namespace gpuwhy {
namespace {

struct RankProcesses {
  Rank rank;
  std::set<Index> processes;
};

// Processes are ranks if their launcher said so, or else if each communicates.
std::vector<RankProcesses> ranks_in(const Trace& trace) {
  const KernelKinds kinds(trace);
  std::vector<bool> works(trace.process_count);
  std::map<Index, std::int64_t> communicates_on;
  for (const Operation& operation : trace.operations) {
    if (!operation.is_kernel()) continue;
    works[trace.process_of(operation)] = true;
    if (kinds.of(operation) == KernelKind::collective) {
      communicates_on.try_emplace(trace.process_of(operation),
                                  trace.devices[operation.device].number);
    }
  }
  std::map<std::int64_t, RankProcesses> numbered;
  for (const auto& [process, rank] : trace.ranks) {
    if (!rank.number || process >= trace.process_count || !works[process]) continue;
    numbered.try_emplace(*rank.number, RankProcesses{rank}).first->second.processes.insert(process);
  }
  std::vector<RankProcesses> ranks;
  ranks.reserve(numbered.size());
  for (const auto& [number, rank] : numbered) ranks.push_back(rank);
  if (!ranks.empty() || communicates_on.size() < 2) return ranks;
  const std::string host = trace.ranks.empty() ? "" : trace.ranks.begin()->second.host;
  for (const auto& [process, gpu] : communicates_on) ranks.push_back({{.host = host}, {process}});
  std::ranges::stable_sort(
      ranks, {}, [&](const auto& rank) { return communicates_on[*rank.processes.begin()]; });
  return ranks;
}

RankResult analyse_rank(const Trace& trace, const Rank& rank, const AnalysisOptions& options) {
  RankResult result{rank, analyse_in_pieces(trace, options)};
  result.collectives = list_collectives(trace, result.report.window);
  return result;
}

// Ranks may share a GPU, whose totals are then listed once.
void list_each_gpu_once(const Trace& trace, std::vector<RankResult>& results) {
  for (const DeviceReport& whole : list_devices(trace)) {
    bool listed = false;
    for (RankResult& result : results) {
      auto& devices = result.report.devices;
      const auto own = std::ranges::find(devices, whole.device, &DeviceReport::device);
      if (own == devices.end()) continue;
      own->operations = whole.operations;
      own->busy = whole.busy;
      own->repeated = std::exchange(listed, true);
    }
    if (!listed) results.front().report.devices.push_back(whole);
  }
}

}  // namespace

std::vector<RankResult> analyse_ranks(const Trace& trace, const AnalysisOptions& options) {
  const std::vector<RankProcesses> ranks = ranks_in(trace);
  std::vector<RankResult> results;
  if (ranks.size() < 2) {
    const Rank named = trace.ranks.empty() ? Rank{} : trace.ranks.begin()->second;
    results.push_back(analyse_rank(trace, ranks.empty() ? named : ranks.front().rank, options));
    return results;
  }
  const Slicer slicer(trace);
  for (const auto& [rank, processes] : ranks) {
    results.push_back(analyse_rank(slicer.of_processes(processes), rank, options));
  }
  list_each_gpu_once(trace, results);
  return results;
}

Report analyse(const Trace& trace, const AnalysisOptions& options) {
  return join_ranks(analyse_ranks(trace, options));
}

}  // namespace gpuwhy
