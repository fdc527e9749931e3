// The files that commands read and write.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/analyse.hpp"

namespace gpuwhy {

struct Analysed {
  Trace trace;
  Report report;
};

// Opens a file or a folder of parts. Errors name the path.
Analysed analyse_path(const std::string& path, const AnalysisOptions& options);

std::vector<OtherGpu> parse_what_ifs(const std::vector<std::string>& typed);

// Throws UserError if `path` has no folder, or holds a recording or a trace that would be lost.
void check_export_path(const std::string& path, const std::string& input = {});

using Append = std::function<void(std::string_view)>;
void write_export(const std::string& path, const std::function<void(const Append&)>& produce);

}  // namespace gpuwhy
