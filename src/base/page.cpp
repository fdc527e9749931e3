#include "base/page.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/strings.hpp"
#include "base/text.hpp"

namespace gpuwhy {
namespace {

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void Page::line(std::string_view safe_text, Tone tone) {
  constexpr std::array kCodes{"", "1", "2", "32", "33"};
  safe_text = safe_text.substr(0, safe_text.find_last_not_of(' ') + 1);
  text_ +=
      style_.colour && tone != Tone::plain
          ? fmt::format("\x1b[{}m{}\x1b[0m\n", kCodes.at(static_cast<std::size_t>(tone)), safe_text)
          : fmt::format("{}\n", safe_text);
}

void Page::heading(std::string_view text) {
  blank();
  paragraph(text, Tone::strong);
}

void Page::paragraph(std::string_view text, Tone tone, std::string_view lead) {
  const std::string safe = printable(text);
  std::string current = printable(lead);
  const std::size_t indent = width_of(current);
  bool empty = true;
  for (const std::string_view word : split(safe, ' ')) {
    if (!empty && width_of(current) + 1 + width_of(word) > style_.width) {
      line(current, tone);
      current.assign(indent, ' ');
      empty = true;
    }
    current.append(empty ? "" : " ").append(word);
    empty = false;
  }
  line(current, tone);
}

void Page::verbatim(std::string_view text) { line(printable(text), Tone::plain); }

void Page::table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment,
                 const std::vector<Tone>& tones) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], width_of(printable(row[i])));
  }
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const auto& row = rows[index];
    std::string text = "  ";
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - width_of(cell), ' ');
      text += fmt::format("{}{}  ", alignment[i] == '<' ? cell : padding,
                          alignment[i] == '<' ? padding : cell);
    }
    const std::size_t room = std::max(style_.width, width_of(text) + 24) - width_of(text);
    line(text + shorten(printable(row.back()), room),
         index < tones.size() ? tones[index] : Tone::plain);
  }
}

std::string bar(double fraction, int width) {
  constexpr std::array kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = std::lround(std::clamp(fraction, 0.0, 1.0) * width * 8);
  std::string text;
  for (long i = 0; i < eighths / 8; ++i) text += "█";
  return text + kEighths.at(eighths % 8);
}

}  // namespace gpuwhy
