#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy {

struct TerminalStyle {
  bool colour = false;
  std::size_t width = 100;
};

// Lays text out for a terminal. All text passes through printable() here, so no caller can forget.
class Page {
 public:
  enum class Tone { plain, strong, faint, good, bad };

  explicit Page(TerminalStyle style) : style_(style) {}

  void heading(std::string_view text);
  // Wrapped at spaces, with `lead` before the first line and the others indented to match.
  void paragraph(std::string_view text, Tone tone = Tone::plain, std::string_view lead = {});
  // The last column is cut to fit. `alignment` has '<' or '>' for each of the others.
  void table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment,
             const std::vector<Tone>& tones = {});
  // Neither wrapped nor cut, for paths and commands.
  void verbatim(std::string_view text);
  void blank() { text_ += '\n'; }

  const std::string& text() const { return text_; }

 private:
  void line(std::string_view safe_text, Tone tone);

  TerminalStyle style_;
  std::string text_;
};

// A bar of `fraction` of `width` characters, in eighths.
std::string bar(double fraction, int width);

}  // namespace gpuwhy
