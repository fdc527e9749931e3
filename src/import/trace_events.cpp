#include "import/trace_events.hpp"

#include <fmt/format.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/strings.hpp"

namespace gpuwhy {
namespace {

constexpr int kMaxDepth = 100;
constexpr std::size_t kMaxListed = 1024;
constexpr std::int64_t kMaxMicroseconds = 4'000'000'000'000'000;

std::optional<std::int64_t> integer(std::string_view text) {
  return parse_number<std::int64_t>(text.ends_with(".0") ? text.substr(0, text.size() - 2) : text);
}

void set_argument(TraceEvent& event, std::string_view key, std::string_view value) {
  using Member = std::optional<std::int64_t> TraceEvent::*;
  static constexpr std::array<std::pair<std::string_view, Member>, 9> kNumbers{{
      {"device", &TraceEvent::device},
      {"stream", &TraceEvent::stream},
      {"correlation", &TraceEvent::correlation},
      {"bytes", &TraceEvent::bytes},
      {"wait_on_stream", &TraceEvent::waited_stream},
      {"wait_on_cuda_event_record_corr_id", &TraceEvent::waited_record},
      {"Device Type", &TraceEvent::memory_device_type},
      {"Device Id", &TraceEvent::memory_device},
      {"Total Reserved", &TraceEvent::memory_reserved},
  }};
  for (const auto& [name, member] : kNumbers) {
    if (key == name) event.*member = integer(value);
  }
  if (key == "Call stack") event.call_stack = value;
}

void set_field(TraceEvent& event, std::string_view key, std::string_view value) {
  if (key == "ph") event.phase = value;
  if (key == "cat") event.category = value;
  if (key == "name") event.name = value;
  if (key == "pid") event.process = value;
  if (key == "tid") event.thread = value;
  if (key == "ts") event.time = parse_microseconds(value);
  if (key == "dur") event.duration = parse_microseconds(value);
}

void set_property(Device& device, std::string_view key, std::string_view value) {
  if (key == "id") device.number = integer(value).value_or(device.number);
  if (key == "name") device.name = value;
  if (key == "numSms") device.multiprocessors = integer(value);
  if (key == "totalGlobalMem") device.memory_bytes = integer(value);
  if (key == "computeMajor" || key == "major") device.compute_major = integer(value);
}

class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  Handler(TraceDocument& document, const std::function<void(const TraceEvent&)>& visit)
      : document_(document), visit_(visit) {}

  bool in_events() const { return list_ == List::events; }
  bool in_event() const { return in_events() && depth_ > list_depth_; }

  // Makes ready for a new parse that starts with a bare list of events.
  void restart() {
    depth_ = 0;
    list_ = List::none;
  }

  // An event that broke in its arguments, as with a bandwidth of "inf", is still of use.
  void salvage() {
    if (in_event() && depth_ > list_depth_ + 1) visit_(event_);
  }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
  bool StartObject() {
    descend();
    if (depth_ != list_depth_ + 1) return true;
    if (in_events()) clear_event();
    if (list_ == List::devices && document_.devices.size() < kMaxListed) {
      document_.devices.push_back({.number = size_of(document_.devices)});
    }
    return true;
  }

  bool EndObject(rapidjson::SizeType /*members*/) {
    if (--depth_ == list_depth_ && in_events()) visit_(event_);
    return true;
  }

  bool StartArray() {
    descend();
    if (list_ != List::none || depth_ > 2) return true;
    if (depth_ == 1 || keys_[1] == "traceEvents") {
      list_ = List::events;
      document_.has_events = true;
    } else if (equals_any(keys_[1], {"deviceProperties", "computeProperties"})) {
      list_ = List::devices;
    }
    list_depth_ = depth_;
    return true;
  }

  bool EndArray(rapidjson::SizeType /*items*/) {
    if (depth_-- == list_depth_) list_ = List::none;
    return true;
  }

  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    keys_[depth_].assign(text, length);
    if (depth_ == 1 && document_.top_level_keys.size() < kMaxListed) {
      document_.top_level_keys.push_back(keys_[1]);
    }
    return true;
  }

  // Numbers arrive here too, as their digits.
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view value(text, length);
    const int level = depth_ - list_depth_;
    if (list_ == List::devices && level == 1 && !document_.devices.empty()) {
      set_property(document_.devices.back(), keys_[depth_], value);
    }
    if (!in_events()) return true;
    if (level == 1) {
      set_field(event_, keys_[depth_], value);
    } else if (level == 2 && keys_[depth_ - 1] == "args") {
      set_argument(event_, keys_[depth_], value);
    } else if (level == 3 && keys_[depth_ - 1] == "grid") {
      const auto size = std::clamp<std::int64_t>(integer(value).value_or(0), 0, 1LL << 31);
      event_.blocks = std::min<std::int64_t>(event_.blocks.value_or(1) * size, 1LL << 31);
    }
    return true;
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  enum class List { none, events, devices };

  void descend() {
    if (++depth_ > kMaxDepth) {
      throw UserError(fmt::format(
          "its JSON is nested more than {} levels deep, which no trace is. Check the file.",
          kMaxDepth));
    }
  }

  // Keeps the name's storage, which saves an allocation for each event.
  void clear_event() {
    std::string name = std::move(event_.name);
    name.clear();
    event_ = {.name = std::move(name)};
  }

  TraceDocument& document_;
  const std::function<void(const TraceEvent&)>& visit_;
  TraceEvent event_;
  std::array<std::string, kMaxDepth + 1> keys_;
  int depth_ = 0;
  int list_depth_ = 0;
  List list_ = List::none;
};

// Moves to the comma between two objects and makes it the start of a list. False at the end.
bool find_next_event(InputStream& input) {
  char previous = '\0';
  while (!input.at_end()) {
    if (input.Peek() == ',' && previous == '}') {
      const std::string_view rest = input.ahead().substr(1);
      const std::size_t next = rest.find_first_not_of(' ');
      if (next != std::string_view::npos && rest[next] == '{') {
        input.overwrite('[');
        return true;
      }
    }
    if (const char byte = input.Take(); byte != ' ') previous = byte;
  }
  return false;
}

}  // namespace

std::optional<Nanos> parse_microseconds(std::string_view text) {
  const std::size_t point = std::min(text.find('.'), text.size());
  const auto whole = parse_number<std::int64_t>(text.substr(0, point));
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  if (whole && *whole<kMaxMicroseconds&& * whole> - kMaxMicroseconds &&
      fraction.find_first_not_of("0123456789") == std::string_view::npos) {
    Nanos nanos = 0;
    for (std::size_t i = 0; i < 3; ++i)
      nanos = 10 * nanos + (i < fraction.size() ? fraction[i] - '0' : 0);
    if (fraction.size() > 3 && fraction[3] >= '5') ++nanos;
    return *whole * kMicrosecond + (text.starts_with('-') ? -nanos : nanos);
  }
  const auto value = parse_number<double>(text);
  if (!value || !(std::abs(*value) < kMaxMicroseconds)) return std::nullopt;
  return std::llround(*value * kMicrosecond);
}

TraceDocument read_trace_events(InputStream& input,
                                const std::function<void(const TraceEvent&)>& visit) {
  constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag |
                              rapidjson::kParseNanAndInfFlag | rapidjson::kParseStopWhenDoneFlag |
                              rapidjson::kParseTrailingCommasFlag;
  input.blank_control_characters();
  TraceDocument document;
  Handler handler(document, visit);
  rapidjson::Reader reader;
  while (reader.Parse<kFlags>(input, handler).IsError()) {
    if (document.first_error.empty()) {
      document.first_error = fmt::format("at byte {}: {}", reader.GetErrorOffset(),
                                         rapidjson::GetParseError_En(reader.GetParseErrorCode()));
    }
    document.cut_off = input.at_end();
    if (document.cut_off || !handler.in_events()) break;
    ++document.broken_events;
    handler.salvage();
    if (!find_next_event(input)) break;
    handler.restart();
  }
  return document;
}

}  // namespace gpuwhy
