#include "analysis/call_sites.hpp"

#include <map>

#include "analysis/numbers.hpp"

namespace gpuwhy {

Place place_of(const Stacks& stacks, Index frame) {
  const FrameNames names = stacks.names(frame);
  return {std::string(names.file), stacks.line(frame), std::string(names.function)};
}

Index shown_frame(const Trace& trace, const Stacks& stacks, Index stack) {
  if (stack == kNone) return kNone;
  const StackFacts& facts = stacks.facts(stack);
  if (facts.user_frame != kNone) return facts.user_frame;
  const bool only_operators =
      facts.library_frame != kNone && trace.frames[facts.library_frame].file == 0;
  return only_operators ? facts.library_frame : stack;
}

std::vector<Index> stacks_of_calls(const Trace& trace, const Stacks& stacks) {
  std::vector<const Operation*> issued(trace.calls.size());
  for (const Operation& operation : trace.operations) {
    if (operation.call != kNone) issued[operation.call] = &operation;
  }
  using Work = std::pair<Index, std::int64_t>;
  std::vector<Work> last_work(trace.threads.size());
  std::map<std::tuple<Index, Index, Work>, Index> by_spot;
  std::vector<Index> found(trace.calls.size(), kNone);
  for (std::size_t i = 0; i < trace.calls.size(); ++i) {
    const Call& call = trace.calls[i];
    if (issued[i] != nullptr) last_work[call.thread] = {issued[i]->name, issued[i]->size};
    if (!is_wait(call.kind) && !is_memory_call(call.kind) && call.kind != CallKind::copy &&
        call.result == 0) {
      continue;
    }
    found[i] = call.site;
    if (found[i] == kNone) {
      // A sample near a short call may be from just beside it.
      const Nanos margin = trace.stacks_are_sampled ? 20 * kMicrosecond : 0;
      stacks.during(call.thread, {call.start, call.end - margin},
                    [&](const Sample& sample, Nanos) { found[i] = sample.frame; });
    }
    Index& known =
        by_spot.try_emplace({call.thread, call.name, last_work[call.thread]}, kNone).first->second;
    if (found[i] != kNone) {
      known = found[i];
    } else if (call.result == 0) {
      found[i] = known;
    }
  }
  return found;
}

std::vector<CallSite> list_call_sites(const Model& model, const std::vector<Index>& call_stacks,
                                      const Interval& window) {
  const Trace& trace = model.trace;
  std::map<std::tuple<Index, Index, int, Index>, CallSite> sites;
  for (const Action& action : model.schedule.actions) {
    if (action.call == kNone || !window.holds(action.start)) continue;
    const Operation* copy = action.kind == CallKind::copy && action.issued_count > 0
                                ? &trace.operations[model.schedule.operations_of(action).back()]
                                : nullptr;
    const bool pageable = copy != nullptr && copy->host_memory == HostMemory::pageable;
    if (!pageable && !is_wait(action.kind) && !is_memory_call(action.kind)) continue;
    const Index frame = shown_frame(trace, model.stacks, call_stacks[action.call]);
    if (frame == kNone) continue;
    const Index name = trace.calls[action.call].name;
    const Frame& place = trace.frames[frame];
    CallSite& site = sites[{place.file, place.function, place.line, name}];
    if (site.count++ == 0) {
      const Cause cause = is_memory_call(action.kind)                 ? Cause::alloc
                          : pageable && !Model::is_scalar_read(*copy) ? Cause::copy
                                                                      : Cause::sync;
      site = {place_of(model.stacks, frame), trace.names[name], cause, 1};
    }
    site.time += static_cast<double>(action.overlap(window));
  }
  return ranked(sites, &CallSite::time);
}

}  // namespace gpuwhy
