// tf_cnn_benchmarks' flags, as Abseil takes them.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"

namespace gpuwhy {

// `chosen` is set if the subcommand is used.
CLI::App* add_resnet(CLI::App& bench, std::optional<ResnetFlags>& chosen);

}  // namespace gpuwhy
