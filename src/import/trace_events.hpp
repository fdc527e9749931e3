// Streams the JSON of Chrome's trace event format, keeping the fields that importers use.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "import/input_stream.hpp"
#include "trace/trace.hpp"

namespace gpuwhy {

struct TraceEvent {
  std::string phase, category, name, process, thread;
  std::optional<Nanos> time, duration;
  // From "args".
  std::string call_stack;
  std::optional<std::int64_t> device, stream, correlation, bytes, blocks;
  std::optional<std::int64_t> waited_stream, waited_record;
  std::optional<std::int64_t> memory_device_type, memory_device, memory_reserved;
};

struct TraceDocument {
  std::vector<Device> devices;
  std::vector<std::string> top_level_keys;
  bool has_events = false;
  bool cut_off = false;
  std::int64_t broken_events = 0;
  std::string first_error;  // empty if the JSON was valid
};

// Goes on after a broken event. Throws UserError if the JSON is nested too deeply.
TraceDocument read_trace_events(InputStream& input,
                                const std::function<void(const TraceEvent&)>& visit);

// Exact, where a double would lose the nanoseconds of a time since 1970.
std::optional<Nanos> parse_microseconds(std::string_view text);

}  // namespace gpuwhy
