#include "launch/process_tree.hpp"

#include <filesystem>
#include <map>

#include "base/processes.hpp"
#include "base/strings.hpp"

namespace gpuwhy {
namespace {

pid_t parent_of(pid_t pid) {
  return static_cast<pid_t>(stat_field(pid, StatField::parent).value_or(0));
}

}  // namespace

const std::set<pid_t>& ProcessTree::refresh() {
  std::set<pid_t> alive;
  std::map<pid_t, pid_t> newcomers;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const auto pid = parse_number<pid_t>(entry.path().filename().string());
    if (!pid) continue;
    alive.insert(*pid);
    if (!members_.contains(*pid) && !strangers_.contains(*pid)) newcomers[*pid] = parent_of(*pid);
  }
  // A child's id can be lower than its parent's.
  const auto adopt = [&](const auto& process) {
    return members_.contains(process.second) && members_.insert(process.first).second;
  };
  while (std::erase_if(newcomers, adopt) > 0) {
  }
  for (const auto& [pid, parent] : newcomers) strangers_.insert(pid);
  const auto ended = [&](pid_t pid) { return !alive.contains(pid); };
  std::erase_if(members_, ended);
  std::erase_if(strangers_, ended);
  return members_;
}

}  // namespace gpuwhy
