#pragma once

#include "profiler/analysis/graph/dependency_graph.hpp"
#include "profiler/report/time_set.hpp"

namespace gpuwhy {

// When the stacks show a compiler at work.
TimeSet time_compiling(const DependencyGraph& graph);

}  // namespace gpuwhy
