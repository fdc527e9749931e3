#include "profile/record_run.hpp"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include "base/strings.hpp"
#include "base/text.hpp"
#include "nvidia/driver_presence.hpp"
#include "profile/blind_spots.hpp"
#include "profile/machine_watch.hpp"
#include "profile/parts_folder.hpp"

namespace gpuwhy {

namespace fs = std::filesystem;

namespace {

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
constexpr std::string_view kRecorderName = "libgpuwhy_recorder.so";

std::string recorder_path() {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const fs::path path = prefix / "lib/gpuwhy" / kRecorderName;
  if (!fs::exists(path)) {
    throw UserError("the recorder is missing from " + path.string() +
                    ". Keep gpuwhy's bin and lib folders together.");
  }
  return path;
}

// Named after the script where there is one: train-20260131-142501.gpuwhy.
fs::path fresh_name(const std::vector<std::string>& command) {
  const auto script =
      std::ranges::find_if(command, [](auto& word) { return word.ends_with(".py"); });
  const fs::path program = script != command.end() ? *script : command.front();
  const std::string stem = fmt::format("{}-{:%Y%m%d-%H%M%S}", program.stem().string().substr(0, 80),
                                       fmt::localtime(std::time(nullptr)));
  fs::path name = stem + ".gpuwhy";
  for (int copy = 2; fs::exists(name) || fs::exists(parts_folder_of(name)); ++copy) {
    name = fmt::format("{}-{}.gpuwhy", stem, copy);
  }
  return name;
}

void check_output(const fs::path& output, bool overwrite) {
  if (fs::exists(output) && !fs::is_regular_file(output)) {
    throw UserError(output.string() + " is not a plain file. Give -o the name of a new file.");
  }
  if (fs::exists(output) && !overwrite) {
    throw UserError(output.string() +
                    " exists. Choose another name, or add --force to replace it.");
  }
}

// Making the folder also reserves the name. Returns the error of a full disk, and throws others.
std::error_code reserve_output(const RunRequest& request, fs::path& output) {
  while (true) {
    output = request.output.empty() ? fresh_name(request.command) : request.output;
    check_output(output, request.overwrite);
    const fs::path folder = parts_folder_of(output);
    std::error_code error;
    if (fs::create_directory(folder, error)) return {};
    if (error.value() == ENOSPC || error.value() == EDQUOT) return error;
    if (error) {
      throw UserError("cannot write " + output.string() + ": " + error.message() +
                      ". Choose another place with -o.");
    }
    if (!request.output.empty()) {
      throw UserError(folder.string() +
                      " holds a recording that is running or was cut short. Open it with gpuwhy "
                      "report, remove it, or choose another name.");
    }
  }
}

void record_launch(const RunRequest& request, bool has_driver, RecordWriter& out) {
  std::string command;
  for (const auto& word : request.command) {
    command.append(command.empty() ? "" : " ").append(shell_quote(word));
  }
  utsname machine{};
  uname(&machine);
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  out.add(rec::Launch{{},
                      monotonic_now(),
                      out.text(command),
                      out.text(machine.nodename),
                      std::time(nullptr),
                      has_driver ? rec::Driver::present : rec::Driver::missing,
                      out.text(visible != nullptr ? std::string("=") + visible : "")});
}

void record_blind_spot(LauncherPart& part, const std::string& text) {
  part.write([&](RecordWriter& out) {
    out.add(rec::Problem{{}, monotonic_now(), rec::ProblemKind::not_recorded, out.text(text)});
  });
}

// Leaves another tool's injection alone, since the user asked for that too.
Environment recorder_environment(const std::string& recorder, const fs::path& folder,
                                 LauncherPart& part) {
  const char* other = getenv(kInjectionVariable);
  if (other != nullptr && *other != '\0' && base_name(other) != kRecorderName) {
    record_blind_spot(part,
                      fmt::format("another profiler is attached ({}={}). Run gpuwhy without it.",
                                  kInjectionVariable, other));
    return {};
  }
  return {{kInjectionVariable, recorder},
          {"NVTX_INJECTION64_PATH", recorder},
          {kPartsVariable, fs::absolute(folder)}};
}

ExitStatus supervise(Program& program, BlindSpots& blind_spots,
                     const std::shared_ptr<LauncherPart>& part) {
  const MachineWatch watch(part);
  const Nanos started = monotonic_now();
  Nanos flushed = started;
  const ExitStatus status = program.wait([&] {
    blind_spots.look();
    const Nanos now = monotonic_now();
    if (now - flushed > kSecond) {
      part->flush();
      flushed = now;
    }
    return std::clamp((now - started) / 20, 10 * kMillisecond, 250 * kMillisecond);
  });
  part->write([&](RecordWriter& out) {
    out.add(rec::Exit{{}, monotonic_now(), status.code, status.signal});
  });
  return status;
}

RecordedRun run_unrecorded(const RunRequest& request, std::error_code reason) {
  request.warn("cannot write a recording (" + reason.message() +
               "). The program runs unrecorded. Free some space, or choose another disk with -o.");
  Program program(request.command, {});
  return {program.wait([] { return kSecond; }), {}};
}

}  // namespace

RecordedRun record_run(const RunRequest& request) {
  survive_failed_writes();
  const std::string recorder = recorder_path();
  fs::path output;
  if (const auto full = reserve_output(request, output)) return run_unrecorded(request, full);
  const fs::path folder = parts_folder_of(output);
  const bool has_driver = driver_present();
  const auto part = std::make_shared<LauncherPart>(folder);
  const Environment environment = recorder_environment(recorder, folder, *part);
  part->write([&](RecordWriter& out) { record_launch(request, has_driver, out); });
  if (const auto full = part->flush()) {
    fs::remove_all(folder);
    return run_unrecorded(request, full);
  }

  // It lives until the recording is saved, so that a second Ctrl-C cannot cut that short.
  std::optional<Program> program;
  try {
    program.emplace(request.command, environment);
  } catch (const StartError&) {
    fs::remove_all(folder);
    throw;
  }
  BlindSpots blind_spots(program->pid(), recorder, has_driver);
  blind_spots.check_name(fs::path(request.command.front()).filename());
  const ExitStatus status = supervise(*program, blind_spots, part);

  for (const auto& finding : blind_spots.findings()) record_blind_spot(*part, finding);
  if (blind_spots.recorded_processes() > 0 && count_parts(folder) <= 1) {
    record_blind_spot(*part,
                      "the recorder was loaded but could not write to " + folder.string() +
                          ". Choose a place with room that the program may write to, with -o.");
  }
  part->flush();
  try {
    save_recording(folder, output);
  } catch (const UserError& error) {
    request.warn(error.what());
    return {status, folder};
  }
  return {status, output};
}

}  // namespace gpuwhy
