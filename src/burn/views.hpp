#pragma once

#include "burn/verdict.hpp"

namespace gpuwhy::burn {

// One line for the time, and one for each GPU.
std::vector<std::string> live_lines(const History& history);

// The fields that say which GPU it is, and how hot it got.
void write_conditions(JsonWriter& json, const GpuHistory& gpu, const GpuVerdict& verdict);

std::string burn_text(const History& history, const Verdict& verdict, TerminalStyle style);
std::string burn_json(const History& history, const Verdict& verdict);

}  // namespace gpuwhy::burn
