#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::doctor {

enum class Severity { error, warning, harmless };

struct Finding {
  std::string id;
  Severity severity = Severity::error;
  std::string cause, fix;
  std::string check;     // only where other causes would look the same
  std::string evidence;  // the words of a log that led here
  std::int64_t line = 0;
};

using Findings = std::vector<Finding>;

inline bool has_error(const Findings& findings) {
  return std::ranges::find(findings, Severity::error, &Finding::severity) != findings.end();
}

inline bool has_finding(const Findings& findings, std::string_view id) {
  return std::ranges::find(findings, id, &Finding::id) != findings.end();
}

}  // namespace gpuwhy::doctor
