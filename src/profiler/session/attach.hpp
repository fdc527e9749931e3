#pragma once

#include "profiler/session/record_run.hpp"

namespace gpuwhy {

struct AttachRequest {
  pid_t process = 0;
  bool alone = false;  // without its children and the other ranks
  bool times_steps_first = false;
  std::function<bool()> is_interrupted;
  // Called once every process records. `is_coarse` if that is only from outside.
  std::function<void(bool is_coarse)> on_start;
};

// Records a running job until the plan is over, it ends, or we are interrupted, and leaves it
// running. Returns as record_run() does. The request's command is ignored.
std::filesystem::path record_running_job(const AttachRequest& attach, RunRequest request);

}  // namespace gpuwhy
