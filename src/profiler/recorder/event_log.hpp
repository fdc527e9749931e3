// What the program's threads leave for the writer. Its owner holds a lock round every call.
#pragma once

#include <span>
#include <utility>
#include <vector>

namespace gpuwhy::recorder {

template <class Event>
class EventLog {
 public:
  std::size_t size() const { return events_.size(); }

  // False if it was dropped.
  bool add(const Event& event) {
    // The writer may be stuck.
    constexpr std::size_t kMost = 1 << 20;
    if (events_.size() == kMost) {
      ++dropped_;
      return false;
    }
    // The writer's core read that memory last, and the unlock would wait for it.
    constexpr std::size_t kAhead = 4;
    if (events_.size() + kAhead < events_.capacity())
      __builtin_prefetch(events_.data() + events_.size() + kAhead, 1);
    events_.push_back(event);
    return true;
  }

  // They stay valid until the next time, and need no lock. The dropped ones are added to `dropped`.
  std::span<const Event> take(std::size_t& dropped) {
    taken_.clear();
    taken_.swap(events_);
    dropped += std::exchange(dropped_, 0);
    return taken_;
  }

 private:
  std::vector<Event> events_, taken_;
  std::size_t dropped_ = 0;
};

}  // namespace gpuwhy::recorder
