#include "cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuwhy {

TerminalStyle style_for(std::FILE* stream) {
  TerminalStyle style;
  if (isatty(fileno(stream)) == 0) return style;
  const char* no_colour = getenv("NO_COLOR");
  const char* terminal = getenv("TERM");
  style.colour = (no_colour == nullptr || *no_colour == '\0') &&
                 (terminal == nullptr || terminal != std::string_view("dumb"));
  winsize size{};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    style.width = std::clamp<std::size_t>(size.ws_col, 40, 120);
  }
  return style;
}

void complain(std::string_view message) {
  std::fprintf(stderr, "gpuwhy: %s\n", printable(message).c_str());
}

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw UserError(std::string("cannot write the result: ") + std::strerror(errno) + ".");
  }
}

void succeed_when_stopped() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { _exit(0); });
}

}  // namespace gpuwhy
