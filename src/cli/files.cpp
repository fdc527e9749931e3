#include "cli/files.hpp"

#include <fcntl.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "format/reader.hpp"
#include "import/input_stream.hpp"
#include "import/load.hpp"
#include "profile/parts_folder.hpp"
#include "trace/recording.hpp"

namespace gpuwhy {

namespace fs = std::filesystem;

namespace {

Trace load_path(const fs::path& path) {
  std::error_code unreadable;
  // A run that was cut short has only its parts.
  const fs::path folder = fs::exists(path, unreadable) ? path : parts_folder_of(path);
  if (count_parts(folder) > 0) {
    std::string bytes;
    join_parts(folder, [&](std::string_view piece) { bytes += piece; });
    return read_recording(bytes);
  }
  if (fs::is_directory(path, unreadable)) {
    throw UserError("it is a folder, and not the parts of a recording. Name one file in it.");
  }
  return load_file(path);
}

}  // namespace

Analysed analyse_path(const std::string& path, const AnalysisOptions& options) {
  try {
    Analysed result{load_path(path)};
    result.report = analyse(result.trace, options);
    return result;
  } catch (const UserError& error) {
    throw UserError("cannot report on " + path + ": " + error.what());
  }
}

std::vector<OtherGpu> parse_what_ifs(const std::vector<std::string>& typed) {
  std::vector<OtherGpu> gpus;
  try {
    for (const std::string& text : typed) gpus.push_back(parse_other_gpu(text));
  } catch (const UserError& error) {
    throw UserError(std::string("--what-if: ") + error.what());
  }
  return gpus;
}

void check_export_path(const std::string& path, const std::string& input) {
  if (path.empty()) return;
  if (fs::is_directory(path) || !fs::is_directory(fs::absolute(path).parent_path())) {
    throw UserError("cannot write " + path + ". Name a file in a folder that exists.");
  }
  const bool is_input = !input.empty() && fs::weakly_canonical(fs::absolute(path)) ==
                                              fs::weakly_canonical(fs::absolute(input));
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
