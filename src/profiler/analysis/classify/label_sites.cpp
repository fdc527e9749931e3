#include "profiler/analysis/classify/label_sites.hpp"

namespace gpuwhy {
namespace {

// Those of a checkpoint start no burst of labels, and are like no step's.
void place_transfers(const Classification& classes, std::vector<Label>& labels) {
  const Index scope = classes.label_book->transfer_scope();
  Index site = kNone;  // a short transfer may have no stack, and goes with the one before
  for (std::size_t i = 0; scope != kNone && i < labels.size(); ++i) {
    const GpuActivity& activity = classes.trace.activities[i];
    if (labels[i].has_shapes || !moves_a_tensor(activity) || activity.call == kNone) {
      if (activity.is_kernel()) site = kNone;
      continue;
    }
    if (const Index own = classes.call_stacks[activity.call]; own != kNone) site = own;
    if (site != kNone) labels[i] = {scope, site};
  }
}

// A library's model launches the same kernels whether the user's line trains or evaluates it.
void place_evaluation(const Classification& classes, std::vector<Label>& labels) {
  const Trace& trace = classes.trace;
  const Stacks& stacks = classes.stacks;
  const auto is_in_librarys_model = [&](Index frame) {
    const StackFacts& stack = stacks.facts(frame);
    return stack.in_model && stack.user_frame != kNone && !stacks.facts(stack.user_frame).in_model;
  };
  std::map<Index, std::vector<const Sample*>> by_thread;
  for (const Sample& sample : trace.samples) {
    if (is_in_librarys_model(sample.frame)) by_thread[sample.thread].push_back(&sample);
  }
  for (std::size_t i = 0; !by_thread.empty() && i < labels.size(); ++i) {
    if (labels[i].scope == kNone || labels[i].site != kNone) continue;
    const Scope& scope = trace.scopes[labels[i].scope];
    const Call& call = trace.calls[trace.activities[i].call];
    const auto own = by_thread.find(call.thread);
    if (call.scope != kNone || scope.backward || own == by_thread.end() ||
        !is_in_librarys_model(scope.frame))
      continue;
    const auto& samples = own->second;
    auto nearest = std::ranges::lower_bound(samples, call.start, {}, &Sample::start);
    if (nearest == samples.end() ||
        (nearest != samples.begin() &&
         call.start - nearest[-1]->start < (*nearest)->start - call.start))
      --nearest;
    const StackFacts& seen = stacks.facts((*nearest)->frame);
    if (seen.evaluating != stacks.facts(scope.frame).evaluating) labels[i].site = seen.user_frame;
  }
}

}  // namespace

void add_sites(const Classification& classes, std::vector<Label>& labels) {
  if (!classes.trace.stacks_are_sampled) return;
  place_transfers(classes, labels);
  place_evaluation(classes, labels);
}

}  // namespace gpuwhy
