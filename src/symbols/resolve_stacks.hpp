#pragma once

#include <string>
#include <string_view>

namespace gpuwhy {

// Turns the bytes of a .stacks part into chunks of frames, samples and call sites.
std::string resolve_stacks(std::string_view raw_part);

}  // namespace gpuwhy
