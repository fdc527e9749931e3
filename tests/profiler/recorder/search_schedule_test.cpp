#include "profiler/recorder/light/search_schedule.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <vector>

namespace gpuwhy::recorder {
namespace {

constexpr Nanos kTick = 50 * kMillisecond;

// A process whose writer offers the schedule a round at every tick.
struct Process {
  struct Library {
    Nanos search_cost;
    std::size_t written_bytes = 4096;
    bool has_unwrapped_address = false;
  };

  void tick() {
    constexpr Nanos kCountingCost = kMillisecond;
    now += kTick;
    if (!schedule.start_round(now)) return;
    const Nanos before = searching;
    for (std::size_t i = 0; i < libraries.size(); ++i) {
      Library& library = libraries[i];
      schedule.visit(i, library.written_bytes, [&] {
        searching += library.search_cost;
        return SearchSchedule::Search{std::exchange(library.has_unwrapped_address, false),
                                      library.search_cost};
      });
    }
    schedule.end_round(kCountingCost + searching - before);
  }

  void run_for(Nanos time) {
    for (const Nanos end = now + time; now < end;) tick();
  }

  std::vector<Library> libraries;
  SearchSchedule schedule;
  Nanos now = 0, searching = 0;
};

Process any_process() {
  Process process;
  process.libraries.resize(*rc::gen::inRange(1, 30));
  for (auto& library : process.libraries)
    library.search_cost = *rc::gen::resize(100, rc::gen::inRange<Nanos>(1, 40 * kMillisecond));
  return process;
}

RC_GTEST_PROP(SearchSchedule, ALibraryThatStartsUpIsSearchedAtOnce, ()) {
  Process process = any_process();
  process.run_for(*rc::gen::inRange(0, 200) * kTick);
  auto& library = process.libraries.at(*rc::gen::inRange<std::size_t>(0, process.libraries.size()));
  library.written_bytes += 4096;
  // Its look-ups may go on after a search, on pages that it has already written.
  for (int part = 0; part < 3; ++part) {
    library.has_unwrapped_address = true;
    process.tick();
    RC_ASSERT(!library.has_unwrapped_address);
  }
}

RC_GTEST_PROP(SearchSchedule, UnchangedLibrariesTakeLittleTime, ()) {
  Process process = any_process();
  process.run_for(kSecond);
  process.searching = 0;
  process.run_for(120 * kSecond);
  RC_ASSERT(process.searching < 6 * kSecond);
}

TEST(SearchSchedule, FindsALookUpThatWritesNoNewPage) {
  Process process{.libraries = {{40 * kMillisecond}, {2 * kMillisecond}}};
  process.run_for(600 * kSecond);
  process.libraries[1].has_unwrapped_address = true;
  process.run_for(3 * kSecond);
  EXPECT_FALSE(process.libraries[1].has_unwrapped_address);
}

}  // namespace
}  // namespace gpuwhy::recorder
