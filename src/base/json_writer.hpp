#pragma once

#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace gpuwhy {

// A thin layer over RapidJSON in which an absent or non-finite value is null.
template <class Backend>
class BasicJsonWriter {
 public:
  BasicJsonWriter() : backend_(buffer_) { backend_.SetMaxDecimalPlaces(6); }

  void value(std::string_view text) {
    backend_.String(text.empty() ? "" : text.data(), static_cast<rapidjson::SizeType>(text.size()));
  }
  void value(const char* text) { value(std::string_view(text)); }
  void value(std::nullopt_t /*absent*/) { backend_.Null(); }
  void value(bool flag) { backend_.Bool(flag); }
  void value(int number) { backend_.Int(number); }
  void value(std::int64_t number) { backend_.Int64(number); }
  void value(double number) {
    // RapidJSON cuts decimals off, so they are rounded first.
    std::isfinite(number) ? backend_.Double(std::round(number * 1e6) / 1e6) : backend_.Null();
  }
  template <class Value>
  void value(const std::optional<Value>& maybe) {
    maybe ? value(*maybe) : value(std::nullopt);
  }

  BasicJsonWriter& key(std::string_view name) {
    value(name);
    return *this;
  }
  template <class Value>
  void field(std::string_view name, const Value& content) {
    key(name).value(content);
  }
  void milliseconds(std::string_view name, double nanos) { field(name, to_ms(nanos)); }

  template <class Fill>
  void object(Fill&& fill) {
    backend_.StartObject();
    fill();
    backend_.EndObject();
  }
  template <class Fill>
  void array(Fill&& fill) {
    backend_.StartArray();
    fill();
    backend_.EndArray();
  }
  // One object for each item.
  template <class Items, class Fill>
  void objects(const Items& items, Fill&& fill) {
    array([&] {
      for (const auto& item : items) object([&] { fill(item); });
    });
  }
  template <class Items>
  void values(const Items& items) {
    array([&] {
      for (const auto& item : items) value(item);
    });
  }
  template <class Item, class Fill>
  void object_or_null(const std::optional<Item>& item, Fill&& fill) {
    item ? object([&] { fill(*item); }) : value(std::nullopt);
  }

  std::string text() const { return {buffer_.GetString(), buffer_.GetSize()}; }

 private:
  rapidjson::StringBuffer buffer_;
  Backend backend_;
};

using JsonWriter = BasicJsonWriter<rapidjson::PrettyWriter<rapidjson::StringBuffer>>;
using CompactJsonWriter = BasicJsonWriter<rapidjson::Writer<rapidjson::StringBuffer>>;

constexpr int kJsonSchema = 1;

}  // namespace gpuwhy
