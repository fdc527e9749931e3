#include <rapidcheck/gtest.h>

#include "support/reports.hpp"

namespace gpuwhy::testing {
namespace {

RC_GTEST_PROP(TimeSet, AgreesWithASetOfInstants, ()) {
  constexpr Nanos kEnd = 60;
  const auto pick = [&](std::vector<bool>& instants) {
    std::vector<Interval> parts(*rc::gen::inRange(0, 8));
    for (Interval& part : parts) {
      part = {*rc::gen::inRange<Nanos>(0, kEnd), *rc::gen::inRange<Nanos>(0, kEnd)};
      for (Nanos time = part.start; time < part.end; ++time) instants[time] = true;
    }
    return TimeSet(parts);
  };
  std::vector<bool> in_a(kEnd), in_b(kEnd);
  const TimeSet a = pick(in_a);
  const TimeSet b = pick(in_b);
  Nanos so_far = 0;
  for (Nanos time = 0; time < kEnd; ++time) {
    RC_ASSERT(a.plus(b).holds(time) == (in_a[time] || in_b[time]));
    RC_ASSERT(a.minus(b).holds(time) == (in_a[time] && !in_b[time]));
    RC_ASSERT(a.within(b).holds(time) == (in_a[time] && in_b[time]));
    RC_ASSERT(a.overlap({0, time}) == so_far);
    so_far += in_a[time] ? 1 : 0;
  }
  RC_ASSERT(a.total() == so_far);
}

}  // namespace
}  // namespace gpuwhy::testing
