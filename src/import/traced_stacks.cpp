#include "import/traced_stacks.hpp"

#include <algorithm>
#include <limits>

namespace gpuwhy {

void add_traced_stacks(std::vector<Scope> scopes, TraceBuilder& builder) {
  std::ranges::stable_sort(scopes, {}, [](const Scope& scope) {
    return std::tuple(scope.thread, scope.start, -scope.end);
  });
  struct Open {
    Nanos end;
    Index frame;
    bool has_callers;
  };
  std::vector<Open> nest;
  Index thread = kNone;
  Nanos cursor = 0;
  const auto advance = [&](Nanos time) {
    while (!nest.empty()) {
      const Nanos until = std::min(time, nest.back().end);
      if (until > cursor) {
        builder.trace().samples.push_back({{cursor, until}, thread, nest.back().frame});
        cursor = until;
      }
      if (nest.back().end > time) break;
      nest.pop_back();
    }
    cursor = time;
  };
  for (Scope& scope : scopes) {
    if (scope.thread != thread) advance(std::numeric_limits<Nanos>::max());
    thread = scope.thread;
    advance(scope.start);
    const bool inherits = !nest.empty() && (nest.back().has_callers || scope.callers == kNone);
    scope.frame.parent = inherits ? nest.back().frame : scope.callers;
    const bool has_callers = inherits ? nest.back().has_callers : scope.callers != kNone;
    nest.push_back({scope.end, builder.frame(scope.frame), has_callers});
  }
  advance(std::numeric_limits<Nanos>::max());
}

}  // namespace gpuwhy
