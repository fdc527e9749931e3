// Leads a new user to the right command.
#pragma once

#include <CLI/CLI.hpp>

namespace gpuwhy {

std::string five_questions();

// The message for a first word that is no command.
std::string unknown_command(const CLI::App& app, const std::vector<std::string>& words);

}  // namespace gpuwhy
