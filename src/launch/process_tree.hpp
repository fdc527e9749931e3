#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace gpuwhy {

// Follows a process and its descendants, including those whose parent has since ended.
class ProcessTree {
 public:
  explicit ProcessTree(pid_t root) : members_{root} {}

  // The members that are alive now.
  const std::set<pid_t>& refresh();

 private:
  std::set<pid_t> members_;
  std::set<pid_t> strangers_;
};

}  // namespace gpuwhy
