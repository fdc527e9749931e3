// --help and the man page, which are made from the declared commands.
#pragma once

#include <CLI/CLI.hpp>

namespace gpuwhy {

// Commands that are added afterwards inherit it.
void set_help_style(CLI::App& app);

std::string manual_page(const CLI::App& app);

// Without the hidden ones.
std::vector<const CLI::App*> commands_of(const CLI::App& app);

// profile and run, whose last words are the user's own.
bool runs_a_program(std::string_view command);

}  // namespace gpuwhy
