#pragma once

#include <cstdint>
#include <ctime>
#include <string_view>

namespace gpuwhy {

using Nanos = std::int64_t;

constexpr Nanos kMicrosecond = 1000;
constexpr Nanos kMillisecond = 1000 * kMicrosecond;
constexpr Nanos kSecond = 1000 * kMillisecond;

inline Nanos read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

// The clock of every time in a recording. Safe in a signal handler.
inline Nanos monotonic_now() { return read_clock(CLOCK_MONOTONIC); }

// The time since 1970.
inline Nanos wall_now() { return read_clock(CLOCK_REALTIME); }

// What to add to a time on this host's monotonic clock to get the time since 1970.
inline Nanos wall_clock_offset() { return wall_now() - monotonic_now(); }

// Seconds, or numbers with units: "90", "500ms", "1h30m". Throws UserError that names `flag`.
Nanos parse_time(std::string_view typed, std::string_view flag);

template <class Number>
constexpr double to_ms(Number nanos) {
  return static_cast<double>(nanos) / kMillisecond;
}

constexpr double to_seconds(Nanos nanos) { return static_cast<double>(nanos) / kSecond; }

// `part / whole`, and 0 where there is no whole.
constexpr double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace gpuwhy
