#pragma once

#include <string>

#include "trace/trace.hpp"

namespace gpuwhy {

// Reads the SQLite export of Nsight Systems. Throws NotATrace for another database.
Trace import_nsys_database(const std::string& path);

}  // namespace gpuwhy
