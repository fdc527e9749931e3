#include "cli/shared_flags.hpp"

#include <fcntl.h>

#include <cmath>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "format/reader.hpp"
#include "import/find_traces.hpp"
#include "import/input_stream.hpp"

namespace gpuwhy {

namespace fs = std::filesystem;

Nanos parse_time(std::string_view typed, std::string_view flag) {
  constexpr double kLongestSeconds = 1e9;
  static const std::map<std::string, double> kUnits{{"", 1},     {"ms", 1e-3}, {"s", 1},
                                                    {"sec", 1},  {"m", 60},    {"min", 60},
                                                    {"h", 3600}, {"d", 86400}};
  std::string text = lower_case(typed);
  std::erase(text, ' ');
  double seconds = text.empty() ? kLongestSeconds : 0;
  for (std::size_t at = 0; at < text.size() && seconds < kLongestSeconds;) {
    const std::size_t letters = std::min(text.find_first_not_of("0123456789.", at), text.size());
    const std::size_t next = std::min(text.find_first_of("0123456789.", letters), text.size());
    const auto number = parse_number<double>(std::string_view(text).substr(at, letters - at));
    const auto unit = kUnits.find(text.substr(letters, next - letters));
    // "1h30" could mean minutes or seconds.
    const bool valid = number && unit != kUnits.end() && (at == 0 || letters < next);
    seconds += valid ? *number * unit->second : kLongestSeconds;
    at = next;
  }
  if (seconds >= kLongestSeconds) {
    throw UserError(std::string(flag) + " takes a time such as 30s, 5m or 1h30m, not \"" +
                    std::string(typed) + "\".");
  }
  return std::llround(seconds * kSecond);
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

void check_export_path(const std::string& path, const std::vector<std::string>& inputs) {
  if (path.empty()) return;
  if (fs::is_directory(path) || !fs::is_directory(fs::absolute(path).parent_path())) {
    throw UserError("cannot write " + path + ". Name a file in a folder that exists.");
  }
  const bool is_input = std::ranges::any_of(inputs, [&](const std::string& input) {
    if (input.empty()) return false;
    const fs::path target = fs::weakly_canonical(fs::absolute(path));
    const auto is_target = [&](const fs::path& file) {
      return fs::weakly_canonical(fs::absolute(file)) == target;
    };
    return is_target(input) ||
           (fs::is_directory(input) && fs::exists(target) &&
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
