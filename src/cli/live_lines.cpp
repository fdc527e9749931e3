#include "cli/live_lines.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "cli/terminal.hpp"

namespace gpuwhy {

void LiveLines::show(const std::vector<std::string>& lines) {
  if (isatty(STDERR_FILENO) != 0) return redraw(lines);
  if (!log_interval_ || monotonic_now() - logged_at_ < *log_interval_) return;
  logged_at_ += *log_interval_;
  for (const std::string& line : lines) complain(line);
}

// A line that wrapped would throw the count of rows off.
void LiveLines::redraw(const std::vector<std::string>& lines) {
  std::string text = on_screen_ > 0 ? "\r\x1b[" + std::to_string(on_screen_) + "A\x1b[J" : "";
  for (const std::string& line : lines)
    text += shorten(printable(line), style_for(stderr).width - 1) + "\n";
  std::fputs(text.c_str(), stderr);
  on_screen_ = lines.size();
}

}  // namespace gpuwhy
