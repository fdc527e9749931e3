#pragma once

#include "import/input_stream.hpp"
#include "trace/trace.hpp"

namespace gpuwhy {

// Reads the JSON that PyTorch, TensorFlow and JAX write. Throws UserError for other JSON.
Trace import_json_trace(InputStream& input);

}  // namespace gpuwhy
