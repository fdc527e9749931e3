#include "base/time.hpp"

#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/strings.hpp"

namespace gpuwhy {

Nanos parse_time(std::string_view typed, std::string_view flag) {
  constexpr double kLongestSeconds = 1e9;
  static const std::map<std::string, double> kUnits{{"", 1},     {"ms", 1e-3}, {"s", 1},
                                                    {"sec", 1},  {"m", 60},    {"min", 60},
                                                    {"h", 3600}, {"d", 86400}};
  std::string text = lower_case(typed);
  std::erase(text, ' ');
  double seconds = text.empty() ? kLongestSeconds : 0;
  for (std::size_t at = 0; at < text.size() && seconds < kLongestSeconds;) {
    const std::size_t letters = std::min(text.find_first_not_of("0123456789.", at), text.size());
    const std::size_t next = std::min(text.find_first_of("0123456789.", letters), text.size());
    const auto number = parse_number<double>(std::string_view(text).substr(at, letters - at));
    const auto unit = kUnits.find(text.substr(letters, next - letters));
    // "1h30" could mean minutes or seconds.
    const bool valid = number && unit != kUnits.end() && (at == 0 || letters < next);
    seconds += valid ? *number * unit->second : kLongestSeconds;
    at = next;
  }
  if (seconds >= kLongestSeconds) {
    throw UserError(std::string(flag) + " takes a time such as 30s, 5m or 1h30m, not \"" +
                    std::string(typed) + "\".");
  }
  return std::llround(seconds * kSecond);
}

}  // namespace gpuwhy
