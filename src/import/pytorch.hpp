#pragma once

#include "import/input_stream.hpp"
#include "trace/trace.hpp"

namespace gpuwhy {

// Reads the JSON of PyTorch's profiler, from 2021 on. Throws UserError for other JSON.
Trace import_pytorch(InputStream& input);

}  // namespace gpuwhy
