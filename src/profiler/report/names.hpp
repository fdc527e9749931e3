// How the report's values are named in sentences and in JSON.
#pragma once

#include "profiler/report/report.hpp"

namespace gpuwhy {

// "train.py:41 in load_batch"
std::string describe(const Place& place);

// Without return type, template arguments and parameters, but with the activity where a generic
// kernel names it only in those.
std::string short_name(std::string_view function);

// As it stands after "the".
std::string_view name_of(const Device& device);

// "Rank 2: ", or nothing.
std::string rank_prefix(std::optional<std::int64_t> rank);

std::string_view id_of(Limit limit);
// For people: "memory-bound", or nothing.
std::string_view label_of(Limit limit);
std::string_view id_of(TensorKind kind);
std::string_view id_of(OutOfMemory::Reason reason);

// "activations at model.py:41 in forward"
std::string describe(const MemoryHolder& holder);

// What follows the figure for the profiler's own cost.
std::string remark_on_cost(const Report& report);

inline std::string fix_id(Cause cause) { return "fix:" + std::string(words_of(cause).id); }

}  // namespace gpuwhy
