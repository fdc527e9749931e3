#pragma once

#include <optional>
#include <vector>

#include "analysis/other_gpus.hpp"
#include "analysis/report.hpp"

namespace gpuwhy {

struct AnalysisOptions {
  std::optional<Nanos> from, to;  // from the trace's first event
  std::vector<OtherGpu> other_gpus;
  bool speed_curve = false;
};

// Throws UserError if `from` and `to` leave nothing of the trace.
Report analyse(const Trace& trace, const AnalysisOptions& options = {});

}  // namespace gpuwhy
