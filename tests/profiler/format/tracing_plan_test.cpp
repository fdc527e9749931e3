#include "profiler/format/tracing_plan.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace gpuwhy {
namespace {

bool traces_at(const TracingPlan& plan, Nanos now) { return plan.level_at(now) == Level::traced; }

int windows_until(const TracingPlan& plan, Nanos end) {
  int count = 0;
  for (auto window = plan.window_from(0); window && window->start < end;
       window = plan.window_from(window->end))
    ++count;
  return count;
}

TEST(TracingPlan, SamplesAJobOfAnyLengthInFewWindows) {
  constexpr Nanos kDay = 86'400 * kSecond;
  const TracingPlan plan{.sample = true};
  EXPECT_EQ(windows_until(plan, 60 * kSecond), 7);
  EXPECT_NEAR(windows_until(plan, kDay), 70, 3);
  EXPECT_NEAR(windows_until(plan, 365 * kDay), 120, 3);
}

TEST(TracingPlan, AWindowThatStandsForLongerHoldsMoreActivities) {
  const TracingPlan plan{.delay = 3600 * kSecond, .sample = true};
  const auto most_at = [&](Nanos age) {
    return plan.most_activities_in(plan.window_from(plan.delay + age).value());
  };
  EXPECT_EQ(most_at(0), 15'000);
  EXPECT_EQ(most_at(60 * kSecond), 20'000);
  EXPECT_EQ(most_at(3600 * kSecond), 80'000);
}

RC_GTEST_PROP(TracingPlan, TracesOnlyBetweenItsDelayAndItsEnd, (bool sample)) {
  const auto time = [] { return *rc::gen::inRange<Nanos>(0, 200) * kSecond / 2; };
  const TracingPlan plan{time(), time(), time(), sample};
  const Nanos elapsed = time();
  const bool inside =
      elapsed >= plan.delay && (plan.duration == 0 || elapsed < plan.delay + plan.duration);
  const bool traces = traces_at(plan, plan.launched + elapsed);
  RC_ASSERT(inside == traces || (sample && inside));
  RC_ASSERT(traces_at(plan, plan.launched + plan.delay));

  const TracingPlan copy = TracingPlan::decode(plan.encode().c_str());
  RC_ASSERT(copy.delay == plan.delay && copy.duration == plan.duration && copy.sample == sample);
}

RC_GTEST_PROP(TracingPlan, KeepsAnyRangesNameAndEveryFlag,
              (std::string range, bool light, bool attached)) {
  std::erase(range, '\0');
  const TracingPlan plan{.light = light, .attached = attached, .steps = 7, .range = range};
  const TracingPlan copy = TracingPlan::decode(plan.encode().c_str());
  RC_ASSERT(copy.range == range);
  RC_ASSERT(copy.light == light && copy.attached == attached && copy.steps == 7);
}

RC_GTEST_PROP(TracingPlan, EndsWhenItIsToldToAndNeverLater, (bool light)) {
  const auto time = [] { return *rc::gen::inRange<Nanos>(0, 20) * kSecond; };
  const TracingPlan plan{.delay = time(), .duration = time(), .light = light};
  const Nanos end = time() + kSecond;
  const Nanos now = time() + kSecond / 2;
  TracingPlan cut = plan;
  cut.end_by(end);
  RC_ASSERT(cut.is_over(now) == (now >= end || plan.is_over(now)));
  RC_ASSERT(traces_at(cut, now) == (now < end && traces_at(plan, now)));
}

TEST(TracingPlan, TimesStepsOnlyInTheLastMomentsOfADelay) {
  const TracingPlan plan{.delay = 60 * kSecond};
  EXPECT_EQ(plan.level_at(50 * kSecond), Level::off);
  EXPECT_EQ(plan.level_at(58 * kSecond), Level::light);
  EXPECT_EQ(plan.level_at(60 * kSecond), Level::traced);
}

TEST(Times, TakeUnits) {
  EXPECT_EQ(parse_time("90", ""), 90 * kSecond);
  EXPECT_EQ(parse_time("1.5 MIN", ""), 90 * kSecond);
  EXPECT_EQ(parse_time("1h30m", ""), 5400 * kSecond);
  EXPECT_EQ(parse_time("250ms", ""), 250 * kMillisecond);
}

}  // namespace
}  // namespace gpuwhy
