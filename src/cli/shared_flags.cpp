#include "cli/shared_flags.hpp"

#include <fcntl.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "format/reader.hpp"
#include "import/find_traces.hpp"
#include "import/input_stream.hpp"

namespace gpuwhy {

namespace fs = std::filesystem;

std::vector<OtherGpu> parse_what_ifs(const std::vector<std::string>& typed) {
  std::vector<OtherGpu> gpus;
  try {
    for (const std::string& text : typed) gpus.push_back(parse_other_gpu(text));
  } catch (const UserError& error) {
    throw UserError(std::string("--what-if: ") + error.what());
  }
  return gpus;
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  return !one.empty() && !other.empty() &&
         fs::weakly_canonical(fs::absolute(one)) == fs::weakly_canonical(fs::absolute(other));
}

void check_export_path(const std::string& path, const std::vector<std::string>& inputs) {
  if (path.empty()) return;
  if (fs::is_directory(path) || !fs::is_directory(fs::absolute(path).parent_path())) {
    throw UserError("cannot write " + path + ". Name a file in a folder that exists.");
  }
  const auto is_target = [&](const fs::path& file) { return is_same_file(file, path); };
  const bool is_input = std::ranges::any_of(inputs, [&](const std::string& input) {
    return is_target(input) ||
           (fs::is_directory(input) && fs::exists(path) &&
            std::ranges::any_of(find_traces({input}).files, is_target, &FoundTrace::path));
  });
  if (is_input || (fs::is_regular_file(path) && has_recording_header(InputStream(path).ahead()))) {
    throw UserError("writing " + path +
                    " would destroy a recording or trace. Choose another name.");
  }
}

void write_export(const std::string& path, const std::function<void(const Append&)>& produce) {
  int flags = O_CREAT | O_TRUNC;
  produce([&](std::string_view bytes) {
    if (const auto error = write_file(path, bytes, flags)) {
      throw UserError("cannot write " + path + ": " + error.message() + ". Choose another place.");
    }
    flags = O_APPEND;
  });
}

}  // namespace gpuwhy
