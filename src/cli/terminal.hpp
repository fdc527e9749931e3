#pragma once

#include <cstdio>
#include <string_view>

#include "base/page.hpp"

namespace gpuwhy {

TerminalStyle style_for(std::FILE* stream);

// One line on stderr.
void complain(std::string_view message);

// Throws UserError if stdout does not take it.
void print_result(std::string_view text);

// For a command that runs until it is stopped, and has nothing to save: SIGINT and SIGTERM exit 0.
void succeed_when_stopped();

}  // namespace gpuwhy
