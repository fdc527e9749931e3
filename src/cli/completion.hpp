#pragma once

#include <CLI/CLI.hpp>

namespace gpuwhy {

// For bash, zsh or fish.
std::string completion_script(const CLI::App& app, const std::string& shell);

}  // namespace gpuwhy
