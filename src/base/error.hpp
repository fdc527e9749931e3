#pragma once

#include <stdexcept>

namespace gpuwhy {

// A problem that the user can mend. The message names the cause and the next step.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gpuwhy
