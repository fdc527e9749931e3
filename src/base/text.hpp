// Making users' text safe to show, and figures easy to read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy {

// Replaces bytes that are not UTF-8.
std::string valid_utf8(std::string_view text);

// Also spells out control characters, so that the text cannot drive a terminal.
std::string printable(std::string_view text);

// Cuts valid UTF-8 to `width` characters, ending in an ellipsis.
std::string shorten(std::string_view text, std::size_t width);

// One word for a POSIX shell.
std::string shell_quote(std::string_view word);
std::string shell_line(const std::vector<std::string>& words);

// A C++ symbol as source code spells it. Other names come back unchanged.
std::string demangle(const std::string& symbol);

std::string three_figures(double value, std::string_view unit);
std::string format_duration(double nanos);
std::string format_bytes(double bytes);
// "20 GiB", "1.5 GiB".
std::string format_gibibytes(std::int64_t bytes);
std::string format_percent(double fraction);
std::string format_speedup(double speedup);
// "1 call", "2 calls".
std::string count_of(std::int64_t count, std::string_view noun);

}  // namespace gpuwhy
