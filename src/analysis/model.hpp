#pragma once

#include "analysis/dependencies.hpp"
#include "analysis/kernel_kinds.hpp"
#include "analysis/schedule.hpp"
#include "analysis/stacks.hpp"

namespace gpuwhy {

// A trace that has operations, with all that is derived from it whatever the window.
struct Model {
  Model(const Trace& source, const Stacks& source_stacks)
      : trace(source),
        stacks(source_stacks),
        kernel_kinds(source),
        schedule(build_schedule(source, source_stacks)),
        needs(find_dependencies(source, schedule)) {}

  const Trace& trace;
  const Stacks& stacks;
  KernelKinds kernel_kinds;
  Schedule schedule;
  Dependencies needs;

  // A slow call that is no wait: loading a module, say, or a launch that first compiles its kernel.
  bool is_host_work(Index action) const {
    const CallKind kind = schedule.actions[action].kind;
    return kind == CallKind::other || kind == CallKind::setup ||
           (kind == CallKind::launch && needs.actions[action].own_time > kMillisecond);
  }

  // A read-back so small that its cost is the wait and not the copy, as with tensor.item().
  static bool is_scalar_read(const Operation& operation) {
    return operation.kind == OperationKind::to_host && operation.size <= kSmallCopyBytes;
  }
};

}  // namespace gpuwhy
