#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "launch/program.hpp"

namespace gpuwhy {

struct RunRequest {
  std::vector<std::string> command;
  std::filesystem::path output;  // empty for a fresh name in the current folder
  bool overwrite = false;
  std::function<void(const std::string&)> warn;
};

struct RecordedRun {
  ExitStatus status;
  // The file, or the folder of parts if they could not be joined. Empty if nothing was written.
  std::filesystem::path recording;
};

// Runs the command to its end under the recorder. Throws UserError only before it has started.
RecordedRun record_run(const RunRequest& request);

}  // namespace gpuwhy
