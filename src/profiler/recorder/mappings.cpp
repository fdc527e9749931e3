#include "profiler/recorder/mappings.hpp"

#include "base/files.hpp"
#include "base/strings.hpp"

namespace gpuwhy::recorder {

std::string file_mappings() {
  const std::string all = read_file("/proc/self/maps").value_or("");
  std::string kept;
  for (const std::string_view line : split(all, '\n')) {
    if ((contains(line, " /") && !contains(line, " /dev/")) || line.ends_with("[vdso]")) {
      kept.append(line).push_back('\n');
    }
  }
  return kept;
}

std::map<std::uintptr_t, std::string> mapping_permissions() {
  const std::string all = read_file("/proc/self/maps").value_or("");
  std::map<std::uintptr_t, std::string> permissions;
  for (const std::string_view line : split(all, '\n')) {
    std::uintptr_t end = 0;
    const char* rest = std::from_chars(&line[line.find('-') + 1], line.end(), end, 16).ptr;
    permissions[end] = std::string_view(rest, line.end()).substr(1, 4);
  }
  return permissions;
}

std::vector<std::string> loaded_files() {
  const std::string mappings = file_mappings();
  std::vector<std::string> paths;
  for (const std::string_view line : split(mappings, '\n')) {
    if (contains(line, " r-xp ") && contains(line, " /")) {
      paths.emplace_back(line.substr(line.find(" /") + 1));
    }
  }
  return paths;
}

}  // namespace gpuwhy::recorder
