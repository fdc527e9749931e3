#pragma once

#include <sys/types.h>

#include <string>

namespace gpuwhy {

// The number, for a user with no name. Safe from any thread.
std::string user_name(uid_t uid);

}  // namespace gpuwhy
