// Reading JSON that may have any shape.
#pragma once

#include <rapidjson/document.h>

#include "base/text.hpp"

namespace gpuwhy {

using Json = rapidjson::Value;

// A null value if there is no such member.
inline const Json& member(const Json& object, const char* name) {
  static const Json missing;
  return object.IsObject() && object.HasMember(name) ? object.FindMember(name)->value : missing;
}

// Empty unless it is a string.
inline std::string text_in(const Json& object, const char* name) {
  const Json& value = member(object, name);
  return value.IsString() ? valid_utf8({value.GetString(), value.GetStringLength()}) : "";
}

}  // namespace gpuwhy
