// What each GPU activity of a trace is for, and how its work stands against the card's peaks.
#pragma once

#include "profiler/analysis/classify/classification.hpp"

namespace gpuwhy {

// Null if the table lacks it, and the trace lacks its properties.
const Card* card_of(const Device& device);

struct ScopeFacts {
  Pass pass = Pass::none;
  std::string module;
  Index line = kNone;     // a frame
  std::string_view name;  // of the operator; empty if it says less than the kernel's does
  const OperatorWork* work = nullptr;
  Precision precision = Precision::unknown;  // of its main input
};

class Scopes {
 public:
  explicit Scopes(const Classification& classes);

  // Each takes one of the trace's own activities.
  const Label& label_of(const GpuActivity& activity) const {
    return labels_.empty() ? no_label_ : labels_[&activity - trace_.activities.data()];
  }
  // All empty for one with no scope.
  const ScopeFacts& facts_of(const GpuActivity& activity) const {
    const Label& label = label_of(activity);
    return facts_[label.site != kNone    ? site_places_.at({label.scope, label.site})
                  : label.scope != kNone ? places_[label.scope]
                                         : 0];
  }
  Precision precision_of(const GpuActivity& activity) const;
  const Card* card_for(const GpuActivity& activity) const { return cards_[activity.device]; }

  // The least that its arithmetic and its memory traffic could take on a card. 0 where unknown.
  struct Bounds {
    double compute = 0, memory = 0;
    double time() const { return std::max(compute, memory); }
  };
  Bounds bounds_of(const GpuActivity& activity, const Card& card, Precision precision) const;

 private:
  const Trace& trace_;
  const KernelKinds& kinds_;
  OperatorWorks works_;
  Label no_label_;
  std::vector<Label> labels_;                             // empty if the trace has no scopes
  std::vector<Index> places_;                             // by scope, in `facts_`
  std::map<std::pair<Index, Index>, Index> site_places_;  // likewise, by scope and site
  std::vector<ScopeFacts> facts_;                         // the first is for no scope
  std::vector<const Card*> cards_;
};

}  // namespace gpuwhy
