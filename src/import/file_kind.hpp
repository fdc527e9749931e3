#pragma once

#include <string_view>

#include "base/error.hpp"

namespace gpuwhy {

// In the order that we prefer them, where one run was saved in several.
enum class FileKind { recording, xplane, sqlite, json, nsys_report, other };

// Goes by a file's first bytes, unzipped.
FileKind kind_of_file(std::string_view head);

// For `other`: "a zip archive".
std::string_view describe_other_file(std::string_view head);

// The file is sound, but is something else. A folder may hold such files beside its traces.
class NotATrace : public UserError {
 public:
  using UserError::UserError;
};

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kFormatsRead =
    "gpuwhy report reads its own recordings and the traces of PyTorch, TensorFlow, JAX and Nsight "
    "Systems; gpuwhy profile records a program.";

}  // namespace gpuwhy
