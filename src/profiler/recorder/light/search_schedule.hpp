// Decides when a library's data is searched for the driver's addresses. Counting its written pages
// is cheap and is done often. A search is dear, so it is repeated ever more seldom.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "base/time.hpp"

namespace gpuwhy::recorder {

class SearchSchedule {
 public:
  struct Search {
    bool has_found;
    Nanos cost;
  };

  // False if it is too soon. A round offers every library to `visit`.
  bool start_round(Nanos now) {
    if (now < next_round_) return false;
    round_start_ = now;
    searching_ = repeating_ = 0;
    return true;
  }

  // Calls `search` if it is due. A library that starts up writes to pages that it had not before.
  void visit(std::uintptr_t address, std::size_t written_bytes, auto search) {
    Library& library = libraries_[address];
    const bool has_changed = std::exchange(library.written_bytes, written_bytes) != written_bytes;
    // It may still be starting up, and XLA looks each function up only as it first calls it.
    const bool is_repeat = !has_changed && library.fruitless_searches > 0;
    if (is_repeat && round_start_ < std::max(library.next_repeat, next_repeats_)) return;
    const Search done = search();
    searching_ += done.cost;
    if (is_repeat) repeating_ += done.cost;
    library.fruitless_searches = has_changed || done.has_found
                                     ? 0
                                     : std::min(library.fruitless_searches + 1, kMostDoublings);
    library.next_repeat = round_start_ + (kRest << library.fruitless_searches) * done.cost;
  }

  // No search delays the next count, or a library that starts up meanwhile would go unseen.
  void end_round(Nanos cost) {
    next_round_ = round_start_ + kRest * (cost - searching_);
    next_repeats_ = std::max(next_repeats_, round_start_ + kRest * repeating_);
  }

 private:
  // Work that may find nothing is followed by a rest this many times as long.
  static constexpr Nanos kRest = 25;
  static constexpr int kMostDoublings = 5;

  struct Library {
    std::size_t written_bytes = 0;
    int fruitless_searches = 0;  // since it last changed
    Nanos next_repeat = 0;
  };

  std::map<std::uintptr_t, Library> libraries_;  // by where each is loaded
  Nanos next_round_ = 0, next_repeats_ = 0;
  Nanos round_start_ = 0, searching_ = 0, repeating_ = 0;
};

}  // namespace gpuwhy::recorder
