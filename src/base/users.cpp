#include "base/users.hpp"

#include <pwd.h>

#include <map>
#include <mutex>

namespace gpuwhy {

std::string user_name(uid_t uid) {
  static std::mutex mutex;
  static std::map<uid_t, std::string> names;
  const std::scoped_lock lock(mutex);
  std::string& name = names[uid];
  if (name.empty()) {
    const passwd* entry = getpwuid(uid);
    name = entry != nullptr ? entry->pw_name : std::to_string(uid);
  }
  return name;
}

}  // namespace gpuwhy
