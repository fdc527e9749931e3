// Where an unlabelled launch's position does not show its line, the sampled stacks may.
#pragma once

#include "profiler/analysis/classify/classification.hpp"

namespace gpuwhy {

// `labels` has one for each activity of the trace.
void add_sites(const Classification& classes, std::vector<Label>& labels);

}  // namespace gpuwhy
