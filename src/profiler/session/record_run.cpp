#include "profiler/session/record_run.hpp"

#include <fmt/format.h>

#include "base/process/installed_files.hpp"
#include "base/strings.hpp"
#include "gpu/nvml/driver_presence.hpp"
#include "profiler/session/blind_spots.hpp"
#include "profiler/session/live_recording.hpp"
#include "profiler/session/output_name.hpp"
#include "profiler/session/parts_folder.hpp"

namespace gpuwhy {

namespace fs = std::filesystem;

namespace {

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
constexpr std::string_view kRecorderName = "libgpuwhy_recorder.so";

// Leaves another tool's injection alone, since the user asked for that too.
Environment recorder_environment(Environment variables, LiveRecording& recording) {
  if (const auto other = other_injection()) {
    recording.note_blind_spot("another profiler is attached (" + *other +
                              "). Run gpuwhy without it.");
    return {};
  }
  variables[kPartsVariable] = fs::absolute(recording.folder());
  variables[kPlanVariable] = recording.plan().encode();
  return variables;
}

// Watches the program until it ends or the plan is over, and then saves the recording.
class Supervisor {
 public:
  Supervisor(const RunRequest& request, LiveRecording& recording, BlindSpots blind_spots)
      : request_(request), recording_(recording), blind_spots_(std::move(blind_spots)) {
    recording_.start_watching();
  }

  RecordedRun see_through(Program& program) {
    const ExitStatus status = program.wait([&] { return tick(); });
    if (!recording_.is_watching()) return {status};
    recording_.part().write([&](RecordWriter& out) {
      out.add(rec::Exit{{}, monotonic_now(), status.code, status.signal});
    });
    note_background_work(program);
    return {status, save()};
  }

 private:
  Nanos tick() {
    constexpr Nanos kLastFlush = 750 * kMillisecond;
    if (!recording_.is_watching()) return kSecond;
    const Nanos now = monotonic_now();
    if (plan_.is_over(now - kClosingTime - kLastFlush)) {
      recording_.part().write([&](RecordWriter& out) { out.add(rec::Leave{{}, now}); });
      request_.on_plan_over(save());
      return kSecond;
    }
    // A process that starts CUDA after the plan is over is rightly left alone.
    if (!plan_.is_over(now)) blind_spots_.look();
    recording_.tick();
    return std::clamp((now - plan_.launched) / 20, 10 * kMillisecond, 250 * kMillisecond);
  }

  // A process that is left running may yet start CUDA.
  void note_background_work(Program& program) {
    if (count_recorders(recording_.folder()) > 0) return;
    // Helpers such as Python's resource tracker end a moment after their parent.
    const Nanos deadline = monotonic_now() + kSecond;
    program.wait_for_orphans([&] {
      return monotonic_now() < deadline ? std::optional(50 * kMillisecond) : std::nullopt;
    });
    if (program.orphans().empty()) return;
    recording_.note_blind_spot(
        "the command ended while a process that it started still ran. Have it wait "
        "for that process, or put gpuwhy profile directly before the program.");
  }

  void record_diagnosis() {
    for (const auto& found : request_.diagnose(blind_spots_.frameworks())) {
      recording_.part().write([&](RecordWriter& out) {
        out.add(rec::Diagnosis{{}, out.text(found.first), out.text(found.second)});
      });
    }
  }

  fs::path save() {
    recording_.stop_watching();
    const fs::path& folder = recording_.folder();
    const bool has_parts = count_recorders(folder) > 0;
    for (const auto& finding : blind_spots_.findings(has_parts))
      recording_.note_blind_spot(finding);
    if (blind_spots_.recorded_processes() > 0 && !has_parts) {
      recording_.note_blind_spot(
          "the recorder was loaded but could not write to " + folder.string() +
          ". Choose a place with room that the program may write to, with -o.");
    }
    recording_.part().flush();
    if (!plan_.is_partial() && shows_unused_gpu(folder)) record_diagnosis();
    return recording_.save();
  }

  const RunRequest& request_;
  LiveRecording& recording_;
  const TracingPlan& plan_ = recording_.plan();
  BlindSpots blind_spots_;
};

RecordedRun run_unrecorded(const RunRequest& request, std::error_code reason) {
  request.warn("cannot write a recording (" + reason.message() +
               "). The program runs unrecorded. Free some space, or choose another disk with -o.");
  Program program(request.command, {});
  return {program.wait([] { return kSecond; }), {}};
}

}  // namespace

Environment injection_variables() {
  const std::string recorder = installed_file(std::string(kRecorderName));
  return {{kInjectionVariable, recorder}, {"NVTX_INJECTION64_PATH", recorder}};
}

std::optional<std::string> other_injection() {
  const char* other = getenv(kInjectionVariable);
  if (other == nullptr || *other == '\0' || base_name(other) == kRecorderName) return std::nullopt;
  return fmt::format("{}={}", kInjectionVariable, other);
}

RecordedRun record_run(const RunRequest& request) {
  survive_failed_writes();
  const Environment injection = injection_variables();
  fs::path output;
  if (const auto full = reserve_output(request, output)) return run_unrecorded(request, full);
  LiveRecording recording(request, output);
  const fs::path& folder = recording.folder();
  const Environment environment = recorder_environment(injection, recording);
  if (const auto full = recording.part().flush()) {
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
  BlindSpots blind_spots(*program, injection.at(kInjectionVariable), driver_present());
  blind_spots.check_name(fs::path(request.command.front()).filename());
  return Supervisor(request, recording, std::move(blind_spots)).see_through(*program);
}

}  // namespace gpuwhy
