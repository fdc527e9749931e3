#pragma once

#include <string_view>

#include "trace/trace.hpp"

namespace gpuwhy {

// Reads the bytes of a .gpuwhy file. Damage becomes a problem of the trace; throws UserError only
// if nothing in it is whole.
Trace read_recording(std::string_view bytes);

}  // namespace gpuwhy
