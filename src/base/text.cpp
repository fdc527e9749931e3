#include "base/text.hpp"

#include <cxxabi.h>
#include <fmt/format.h>
#include <utf8cpp/utf8.h>

#include <cstdlib>
#include <iterator>
#include <memory>

#include "base/time.hpp"

namespace gpuwhy {
namespace {

bool is_control(char32_t code) {
  const bool reorders_text =
      (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  std::string valid;
  utf8::unchecked::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

std::string printable(std::string_view text) {
  const std::string valid = valid_utf8(text);
  std::string shown;
  for (auto at = valid.begin(); at != valid.end();) {
    const std::uint32_t code = utf8::next(at, valid.end());
    if (is_control(code)) {
      shown += fmt::format("\\x{:02x}", code);
    } else {
      utf8::append(code, std::back_inserter(shown));
    }
  }
  return shown;
}

std::string shorten(std::string_view text, std::size_t width) {
  if (static_cast<std::size_t>(utf8::distance(text.begin(), text.end())) <= width) {
    return std::string(text);
  }
  const auto* cut = text.begin();
  utf8::advance(cut, width - 1, text.end());
  return std::string(text.begin(), cut) + "…";
}

std::string shell_quote(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string shell_line(const std::vector<std::string>& words) {
  std::string line;
  for (const auto& word : words) line.append(line.empty() ? "" : " ").append(shell_quote(word));
  return line;
}

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : symbol;
}

std::string three_figures(double value, std::string_view unit) {
  const int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

std::string format_duration(double nanos) {
  if (nanos >= 999.5 * kMillisecond) return three_figures(nanos / kSecond, "s");
  if (nanos >= 999.5 * kMicrosecond) return three_figures(nanos / kMillisecond, "ms");
  return three_figures(nanos / kMicrosecond, "µs");
}

std::string format_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return three_figures(bytes, unit);
  }
  return three_figures(bytes / 1024, "TiB");
}

std::string format_gibibytes(std::int64_t bytes) {
  const double gibibytes = static_cast<double>(bytes) / (1 << 30);
  return fmt::format("{:.{}g} GiB", gibibytes, gibibytes < 99.5 ? 2 : 3);
}

std::string format_percent(double fraction) {
  if (fraction > 0 && fraction < 0.005) return "<1%";
  return fmt::format("{:.0f}%", 100 * fraction);
}

std::string format_speedup(double speedup) {
  return fmt::format("{:.{}f}x", speedup, speedup >= 9.95 ? 0 : speedup >= 1.995 ? 1 : 2);
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace gpuwhy
