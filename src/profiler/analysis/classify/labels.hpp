// Gives GPU activities the scopes of their launches, and the unlabelled ones those of labelled
// launches at the same position in a step.
#pragma once

#include <optional>
#include <unordered_map>

#include "profiler/analysis/classify/kernel_kinds.hpp"
#include "profiler/analysis/classify/operator_work.hpp"
#include "profiler/analysis/classify/sequence_index.hpp"

namespace gpuwhy {

// One activity's scope, and its share of the operator's work.
struct Label {
  Index scope = kNone;
  Index site = kNone;       // if any, a stack whose line is the true one
  bool has_shapes = false;  // else the scope's inputs may not be its own, and the work is estimated
  bool is_whole_graph = false;  // the scope is only that of its graph's launch
  float calls = 1;
  float flops = 0, model_flops = 0, bytes = 0;
};

// A framework moves all tensors with one operator, and reads single numbers with others.
inline bool moves_a_tensor(const GpuActivity& activity) {
  return activity.is_transfer() && activity.size > 8;
}

class OperatorWorks {
 public:
  explicit OperatorWorks(const Trace& trace) : trace_(trace) {}
  const OperatorWork& of(const Scope& scope);

 private:
  const Trace& trace_;
  std::map<std::pair<Index, Index>, OperatorWork> known_;
};

// The labelled launches of a whole trace.
class LabelBook {
 public:
  LabelBook(const Trace& trace, const KernelKinds& kinds);

  // One for each activity of that trace, or of a part of it.
  std::vector<Label> labels_of(const Trace& part, OperatorWorks& works) const;
  // That of the longest labelled transfer of a tensor, or kNone.
  Index transfer_scope() const { return transfer_scope_; }

 private:
  struct Entry {
    Label label;
    Nanos duration = 0;
    bool is_only_scope = true;  // of all with its kernel's name
  };

  // With `loosely`, launches for other sizes are alike.
  std::vector<SequenceIndex::Symbol> symbols_of(const Trace& trace, const std::vector<Index>& order,
                                                bool loosely) const;
  void map_by_position(const Trace& part, std::vector<Label>& labels) const;

  const KernelKinds& kinds_;
  std::vector<Entry> entries_;
  Index transfer_scope_ = kNone;
  std::optional<SequenceIndex> exact_, loose_;
};

}  // namespace gpuwhy
