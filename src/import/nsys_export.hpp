#pragma once

#include <string>

#include "trace/trace.hpp"

namespace gpuwhy {

// Reads a .nsys-rep through `nsys export`. Without nsys, throws UserError with that command.
Trace import_nsys_report(const std::string& path);

}  // namespace gpuwhy
