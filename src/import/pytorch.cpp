#include "import/pytorch.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "import/trace_events.hpp"
#include "import/traced_stacks.hpp"

namespace gpuwhy {
namespace {

// The second follows from the profiler slowing a launch-bound program by 77%. The others are
// estimates around it.
constexpr ProfilerCost kCostOfCalls{.share = 0.25, .limit = 5 * kMicrosecond};
constexpr ProfilerCost kCostWithOperators{.share = 0.42, .limit = 20 * kMicrosecond};
constexpr ProfilerCost kCostWithPython{.share = 0.55, .limit = 60 * kMicrosecond};
constexpr int kCudaDeviceType = 1;

std::int64_t byte_count(std::optional<std::int64_t> value) {
  return std::clamp<std::int64_t>(value.value_or(0), 0, 1LL << 48);
}

// "stream 7" and "7" are both 7.
std::int64_t number_in(std::string_view id) {
  return parse_number<std::int64_t>(id.substr(id.rfind(' ') + 1))
      .value_or(static_cast<std::int64_t>(StringHash{}(id)));
}

OperationKind copy_kind(std::string_view name) {
  if (contains_any(name, {"HtoD", "HtoA", "HostToDevice"})) return OperationKind::to_device;
  if (contains_any(name, {"DtoH", "AtoH", "DeviceToHost"})) return OperationKind::to_host;
  return contains(name, "PtoP") ? OperationKind::between_devices : OperationKind::on_device;
}

HostMemory host_memory(std::string_view name) {
  if (contains(name, "Pageable")) return HostMemory::pageable;
  return contains(name, "Pinned") ? HostMemory::pinned : HostMemory::unknown;
}

// Old traces file these with the operators.
bool is_annotation(std::string_view name) {
  return starts_with_any(name, {"ProfilerStep#", "enumerate(DataLoader)", "Optimizer."});
}

class PytorchImporter {
 public:
  void take(const TraceEvent& event) {
    if (event.name == "[memory]" && event.time) return add_memory(event);
    if (event.phase != "X") return;
    const std::string& category = event.category;
    if (!event.time || !event.duration || *event.duration < 0) {
      ++untimed_;
      return;
    }
    const Interval when = make_interval(*event.time, *event.duration);
    if (equals_any(category, {"kernel", "Kernel"})) {
      add_operation(event, {when, OperationKind::kernel, {}, event.blocks.value_or(0)});
    } else if (equals_any(category, {"gpu_memcpy", "Memcpy"})) {
      add_operation(
          event, {when, copy_kind(event.name), host_memory(event.name), byte_count(event.bytes)});
    } else if (equals_any(category, {"gpu_memset", "Memset"})) {
      add_operation(event, {when, OperationKind::set, {}, byte_count(event.bytes)});
    } else if (equals_any(category, {"cuda_runtime", "cuda_driver", "Runtime"})) {
      builder_.add(Call{when, builder_.name(plain_call_name(event.name)), thread(event)},
                   correlation(event));
      note_work(when);
    } else if (equals_any(category, {"cpu_op", "Operator", "user_annotation"})) {
      add_operator(event, when);
    } else if (category == "python_function") {
      scopes_.push_back({when, thread(event), python_frame(event.name)});
      traced_python_ = true;
    } else if (category == "cuda_sync") {
      add_wait(event);
    } else if (category == "gpuwhy" && event.name == kAnalysedWindow) {
      exported_window_ = when;
    } else if (category == "overhead" && event.name == "Activity Buffer Request") {
      if (!first_buffer_ || when.start < first_buffer_->start) first_buffer_ = when;
    }
  }

  Trace finish(const TraceDocument& document) {
    if (!work_) {
      throw UserError(
          "it is a trace, but holds no events of PyTorch's profiler. Record the program with "
          "gpuwhy "
          "profile, or export a trace with torch.profiler's export_chrome_trace.");
    }
    Trace& trace = builder_.trace();
    for (const Device& listed : document.devices) {
      Device& known = trace.devices[device(listed.number)];
      known = listed;
      known.name = valid_utf8(listed.name);
    }
    trace.framework = Framework::pytorch;
    trace.profiler_cost = traced_python_      ? kCostWithPython
                          : traced_operators_ ? kCostWithOperators
                                              : kCostOfCalls;
    if (untimed_ > 0)
      builder_.warn("Left out " + count_of(untimed_, "event") + " with no valid time.");
    add_traced_stacks(std::move(scopes_), builder_);
    add_memory_changes();
    if (exported_window_) return builder_.finish(exported_window_->start, exported_window_->end);
    // The profiler makes its first buffer in the program's time.
    const bool slow_start = first_buffer_ && first_buffer_->start < work_->start + kMillisecond &&
                            first_buffer_->end < first_operation_.value_or(work_->end);
    return builder_.finish(slow_start ? first_buffer_->end : work_->start, work_->end);
  }

  TraceBuilder& builder() { return builder_; }
  bool has_work() const { return work_.has_value(); }

 private:
  static Correlation correlation(const TraceEvent& event) {
    return {0, event.correlation.value_or(0)};
  }
  Index thread(const TraceEvent& event) { return builder_.thread(0, number_in(event.thread)); }

  Index device(std::int64_t number) {
    auto& devices = builder_.trace().devices;
    const auto [entry, added] = devices_.try_emplace(number, size_of(devices));
    if (added) devices.push_back({.number = number});
    return entry->second;
  }

  // Python's frames are left out, since they include the profiler's own start and stop.
  void note_work(const Interval& when) {
    work_ =
        work_ ? Interval{std::min(work_->start, when.start), std::max(work_->end, when.end)} : when;
  }

  void add_operation(const TraceEvent& event, Operation operation) {
    const std::int64_t number = event.device.value_or(number_in(event.process));
    operation.name = operation.is_kernel() ? builder_.name(event.name) : 0;
    operation.device = device(number);
    operation.stream = builder_.stream(0, number, event.stream.value_or(number_in(event.thread)));
    builder_.add(operation, correlation(event));
    first_operation_ = std::min(first_operation_.value_or(operation.start), operation.start);
    note_work(operation);
  }

  void add_operator(const TraceEvent& event, const Interval& when) {
    const Index name = builder_.name(event.name);
    if (event.category == "user_annotation" || is_annotation(event.name)) {
      builder_.trace().ranges.push_back({when, name, thread(event)});
    } else {
      traced_operators_ = true;
    }
    note_work(when);
    if (event.name.starts_with("ProfilerStep#")) return;
    scopes_.push_back({when, thread(event), {.function = name}, callers(event.call_stack)});
  }

  // "train.py(41): load_batch"
  Frame python_frame(std::string_view text) {
    const std::size_t close = text.rfind("): ");
    const std::size_t open = text.rfind('(', close);
    if (close != std::string_view::npos && open != std::string_view::npos) {
      if (const auto line = parse_number<int>(text.substr(open + 1, close - open - 1))) {
        return {.function = builder_.name(text.substr(close + 3)),
                .file = builder_.name(text.substr(0, open)),
                .line = *line};
      }
    }
    // "<built-in method mm of type object at 0x7f...>": the address would split equal frames.
    const std::size_t address = text.find(" at 0x");
    return {.function = builder_.name(address == std::string_view::npos
                                          ? std::string(text)
                                          : std::string(text.substr(0, address)) + ">")};
  }

  // Innermost first, between semicolons.
  Index callers(std::string_view stack) {
    Index parent = kNone;
    const auto entries = split(stack, ';');
    for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
      Frame frame = python_frame(*entry);
      frame.parent = parent;
      parent = builder_.frame(frame);
    }
    return parent;
  }

  void add_wait(const TraceEvent& event) {
    const auto stream = [&](std::optional<std::int64_t> id) {
      const bool valid = id && *id >= 0 && *id != 0xffffffff;
      return valid ? builder_.stream(0, event.device.value_or(0), *id) : kNone;
    };
    const std::int64_t record = event.waited_record.value_or(0);
    builder_.add(TraceBuilder::Target{correlation(event), stream(event.stream), 0, record});
    if (record > 0) builder_.add(TraceBuilder::Target{{0, record}, stream(event.waited_stream)});
  }

  void add_memory(const TraceEvent& event) {
    if (event.memory_device_type != kCudaDeviceType || !event.memory_reserved) return;
    reserved_.push_back({.time = *event.time,
                         .bytes = byte_count(event.memory_reserved),
                         .device = device(event.memory_device.value_or(0))});
  }

  // The trace has the allocator's running total; the model wants its changes.
  void add_memory_changes() {
    std::ranges::stable_sort(reserved_, {}, &MemoryChange::time);
    std::map<Index, std::int64_t> totals;
    for (MemoryChange change : reserved_) {
      change.bytes -= std::exchange(totals[change.device], change.bytes);
      if (change.bytes != 0) builder_.add(change, {});
    }
  }

  TraceBuilder builder_;
  std::map<std::int64_t, Index> devices_;
  std::vector<Scope> scopes_;
  std::vector<MemoryChange> reserved_;
  std::optional<Interval> work_, first_buffer_, exported_window_;
  std::optional<Nanos> first_operation_;
  std::int64_t untimed_ = 0;
  bool traced_operators_ = false;
  bool traced_python_ = false;
};

[[noreturn]] void refuse_other_json(const TraceDocument& document, const std::string& damage) {
  const auto& keys = document.top_level_keys;
  if (std::ranges::find(keys, "nodes") != keys.end()) {
    throw UserError(
        "it is a PyTorch execution trace, a graph of operators and not a timeline. Use the file "
        "from torch.profiler's export_chrome_trace.");
  }
  if (!damage.empty()) throw UserError(damage + " before the first event. Copy the file again.");
  if (document.cut_off)
    throw UserError("it is cut off before the first event. Copy the file again.");
  if (!document.first_error.empty()) {
    throw UserError("its JSON is broken " + document.first_error + " Export the trace again.");
  }
  throw UserError(
      "it is JSON with no \"traceEvents\" list. Use the file from torch.profiler's "
      "export_chrome_trace.");
}

}  // namespace

Trace import_pytorch(InputStream& input) {
  PytorchImporter importer;
  const TraceDocument document =
      read_trace_events(input, [&](const TraceEvent& event) { importer.take(event); });
  // gzip's checksum is at the very end.
  while (!input.at_end()) input.Take();
  const std::string damage = input.damage();
  if (!document.has_events || (!importer.has_work() && !document.first_error.empty())) {
    refuse_other_json(document, damage);
  }
  TraceBuilder& builder = importer.builder();
  if (!damage.empty() || document.cut_off) {
    builder.warn(
        fmt::format("The file is cut off or damaged: {}. PyTorch writes GPU events last, so some "
                    "may be missing.",
                    damage.empty() ? "its JSON never closes" : damage));
  }
  if (document.broken_events > 0) {
    builder.warn(fmt::format("The JSON is broken in {}, first {} What is whole was read.",
                             count_of(document.broken_events, "place"), document.first_error));
  }
  builder.trace().incomplete = !damage.empty() || document.cut_off || document.broken_events > 0;
  return importer.finish(document);
}

}  // namespace gpuwhy
