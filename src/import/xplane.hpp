#pragma once

#include "import/input_stream.hpp"
#include "trace/trace.hpp"

namespace gpuwhy {

bool starts_like_xplane(std::string_view head);

// Reads the .xplane.pb of TensorFlow and JAX, one plane at a time.
Trace import_xplane(InputStream& input);

}  // namespace gpuwhy
