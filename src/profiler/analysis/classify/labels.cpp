#include "profiler/analysis/classify/labels.hpp"

#include "base/strings.hpp"
#include "profiler/analysis/classify/graph_kernels.hpp"
#include "profiler/report/names.hpp"

namespace gpuwhy {
namespace {

constexpr std::size_t kMostEntries = 200'000;
// A shorter piece may match by chance.
constexpr Index kShortestExactPiece = 8;
constexpr Index kShortestLoosePiece = 3;

// One call of an operator. An id of 0 stands for none.
struct Owner {
  Index scope = kNone;
  Index invocation = 0;
};

std::vector<Owner> owners_of(const Trace& trace, const KernelKinds& kinds) {
  std::vector<Owner> owners(trace.activities.size());
  GraphKernels graph_kernels(trace, kinds);
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const GpuActivity& activity = trace.activities[i];
    if (activity.call == kNone || trace.calls[activity.call].scope == kNone) continue;
    const Call& call = trace.calls[activity.call];
    owners[i] = {call.scope, call.kind != CallKind::graph_launch ? call.invocation : 0};
    const Index module = trace.scopes[call.scope].xla_module;
    if (module == kNone || !activity.is_kernel()) continue;
    if (const auto match = graph_kernels.next(module, activity); match.scope != kNone)
      owners[i] = {match.scope, -match.run};
  }
  return owners;
}

// An operator's work goes to its matmul kernels if it has any, in proportion to their time.
std::vector<Label> own_labels(const Trace& trace, const KernelKinds& kinds, OperatorWorks& works) {
  struct Invocation {
    double time = 0, gemm_time = 0, count = 0;
  };
  const std::vector<Owner> owners = owners_of(trace, kinds);
  const auto key_of = [&](std::size_t i) {
    return static_cast<std::uint64_t>(trace.process_of(trace.activities[i])) << 32 |
           static_cast<std::uint32_t>(owners[i].invocation);
  };
  std::unordered_map<std::uint64_t, Invocation> invocations;
  invocations.reserve(trace.activities.size());
  for (std::size_t i = 0; i < owners.size(); ++i) {
    if (owners[i].invocation == 0) continue;
    const GpuActivity& activity = trace.activities[i];
    Invocation& own = invocations[key_of(i)];
    own.time += static_cast<double>(activity.duration());
    own.gemm_time += is_gemm(kinds.of(activity)) ? static_cast<double>(activity.duration()) : 0;
    ++own.count;
  }
  std::vector<Label> labels(trace.activities.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const GpuActivity& activity = trace.activities[i];
    const Index scope = owners[i].scope;
    if (scope == kNone) continue;
    labels[i] = {.scope = scope, .has_shapes = true};
    labels[i].is_whole_graph = is_from_graph(trace, activity) && owners[i].invocation == 0;
    if (owners[i].invocation == 0) continue;
    const Invocation& all = invocations[key_of(i)];
    const OperatorWork& work = works.of(trace.scopes[scope]);
    const auto time = static_cast<double>(activity.duration());
    const double part = all.gemm_time == 0            ? share(time, all.time)
                        : is_gemm(kinds.of(activity)) ? time / all.gemm_time
                                                      : 0;
    const auto own = [&](double amount) {
      return static_cast<float>(std::min(amount * part, 1e30));
    };
    labels[i].calls = static_cast<float>(1 / all.count);
    labels[i].flops = own(work.flops);
    labels[i].model_flops = own(work.model_flops);
    labels[i].bytes = activity.is_transfer() ? 0 : own(work.bytes);
  }
  return labels;
}

// Streams and threads take turns differently from step to step, but each thread launches in one
// order.
template <class Wanted>
std::vector<Index> in_launch_order(const Trace& trace, Wanted is_wanted) {
  std::vector<Index> order;
  for (Index i = 0; i < size_of(trace.activities); ++i) {
    if (trace.activities[i].call != kNone && is_wanted(i)) order.push_back(i);
  }
  const auto place = [&](Index i) {
    return std::pair(trace.calls[trace.activities[i].call].thread, trace.activities[i].call);
  };
  if (!std::ranges::is_sorted(order, {}, place)) std::ranges::stable_sort(order, {}, place);
  return order;
}

// The same kernel on the same grid can still have more to do, as a matmul's depth is in neither.
bool takes_as_long(Nanos a, Nanos b) {
  constexpr Nanos kJitter = 10 * kMicrosecond;
  return 2 * std::max(a, b) <= 3 * std::min(a, b) + kJitter;
}

}  // namespace

const OperatorWork& OperatorWorks::of(const Scope& scope) {
  const auto [entry, added] = known_.try_emplace({scope.name, scope.inputs});
  if (added) entry->second = work_of_operator(trace_.names[scope.name], trace_.names[scope.inputs]);
  return entry->second;
}

LabelBook::LabelBook(const Trace& trace, const KernelKinds& kinds) : kinds_(kinds) {
  // Another profiler labels every launch, though not the kernels within a graph.
  const auto in_graph = [&](const GpuActivity& one) { return is_from_graph(trace, one); };
  if (trace.scopes.empty() || (!trace.run && std::ranges::none_of(trace.activities, in_graph)))
    return;
  OperatorWorks works(trace);
  const std::vector<Label> labels = own_labels(trace, kinds, works);
  std::vector<Index> order =
      in_launch_order(trace, [&](Index i) { return labels[i].scope != kNone; });
  order.resize(std::min(order.size(), kMostEntries));
  std::unordered_map<Index, Index> scope_of_name;  // kNone if it has several
  for (const Index i : order) {
    Index& known =
        scope_of_name.try_emplace(trace.activities[i].name, labels[i].scope).first->second;
    if (known != labels[i].scope) known = kNone;
  }
  Nanos longest_transfer = 0;
  for (const Index i : order) {
    const GpuActivity& activity = trace.activities[i];
    entries_.push_back({labels[i], activity.duration(), scope_of_name[activity.name] != kNone});
    if (moves_a_tensor(activity) && activity.duration() > longest_transfer) {
      longest_transfer = activity.duration();
      transfer_scope_ = labels[i].scope;
    }
  }
  loose_.emplace(symbols_of(trace, order, true));
  // A graph's kernels are better known from where they ran before it was captured.
  std::vector<SequenceIndex::Symbol> exact = symbols_of(trace, order, false);
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (labels[order[i]].is_whole_graph) exact[i] = 0;
  }
  exact_.emplace(exact);
}

std::vector<SequenceIndex::Symbol> LabelBook::symbols_of(const Trace& trace,
                                                         const std::vector<Index>& order,
                                                         bool loosely) const {
  using Symbol = SequenceIndex::Symbol;
  std::unordered_map<Index, Symbol> families;
  std::vector<Symbol> symbols;
  symbols.reserve(order.size());
  for (const Index i : order) {
    const GpuActivity& activity = trace.activities[i];
    auto what = static_cast<Symbol>(activity.name) * 8 + static_cast<Symbol>(activity.kind) + 1;
    if (loosely && activity.is_kernel()) {
      const auto [entry, added] = families.try_emplace(activity.name);
      // A library picks one of many kernels by the sizes.
      if (added) {
        entry->second =
            StringHash{}(!is_gemm(kinds_.of(activity)) ? short_name(trace.names[activity.name])
                         : kinds_.role_of(activity.name) == KernelRole::attention ? "attention"
                                                                                  : "gemm");
      }
      what = entry->second;
    }
    symbols.push_back(loosely ? what : what ^ (static_cast<Symbol>(activity.size) << 28));
  }
  return symbols;
}

void LabelBook::map_by_position(const Trace& part, std::vector<Label>& labels) const {
  const auto take = [&](Index place, const Entry& entry, bool is_exact) {
    const Nanos duration = part.activities[place].duration();
    Label& label = labels[place] = entry.label;
    label.has_shapes = is_exact && takes_as_long(duration, entry.duration);
    if (label.has_shapes) return;
    const auto scale = static_cast<float>(
        std::min(1e3, share(static_cast<double>(duration), static_cast<double>(entry.duration))));
    for (float* amount : {&label.flops, &label.model_flops, &label.bytes}) *amount *= scale;
  };
  std::vector<Index> order = in_launch_order(
      part, [&](Index i) { return labels[i].scope == kNone || labels[i].is_whole_graph; });
  for (const auto& piece : exact_->pieces_of(symbols_of(part, order, false))) {
    for (Index i = 0; piece.length >= kShortestExactPiece && i < piece.length; ++i)
      take(order[piece.sought + i], entries_[piece.known + i], true);
  }
  if (std::ranges::none_of(order, [&](Index i) { return labels[i].scope == kNone; })) return;
  for (const auto& piece : loose_->pieces_of(symbols_of(part, order, true))) {
    for (Index i = 0; i < piece.length; ++i) {
      const Index place = order[piece.sought + i];
      const Entry& entry = entries_[piece.known + i];
      const bool is_sure = piece.length >= kShortestLoosePiece ||
                           (entry.is_only_scope && !is_gemm(kinds_.of(part.activities[place])));
      if (labels[place].scope == kNone && is_sure) take(place, entry, false);
    }
  }
}

std::vector<Label> LabelBook::labels_of(const Trace& part, OperatorWorks& works) const {
  std::vector<Label> labels = own_labels(part, kinds_, works);
  if (!entries_.empty()) map_by_position(part, labels);
  return labels;
}

}  // namespace gpuwhy
