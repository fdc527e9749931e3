#include "profiler/session/attach.hpp"

#include <fmt/format.h>

#include <list>
#include <random>
#include <thread>

#include "profiler/format/standby.hpp"
#include "profiler/session/live_recording.hpp"
#include "profiler/session/output_name.hpp"
#include "profiler/session/outside_sampler.hpp"
#include "profiler/session/parts_folder.hpp"
#include "profiler/session/running_job.hpp"

namespace gpuwhy {
namespace {

constexpr Nanos kAttachTick = 10 * kMillisecond;
// Loading CUPTI into a large process, or taking its last records, can be slow.
constexpr Nanos kAnswerTime = 15 * kSecond;
constexpr Nanos kLongestFromOutside = 600 * kSecond;

void pause_for(Nanos time) { std::this_thread::sleep_for(std::chrono::nanoseconds(time)); }

template <class Done>
void wait_until(Done done) {
  for (const Nanos limit = monotonic_now() + kAnswerTime; !done() && monotonic_now() < limit;)
    pause_for(kAttachTick);
}

void note_leaving(LiveRecording& recording, bool has_ended) {
  recording.part().write([&](RecordWriter& out) {
    out.add(rec::Leave{{}, monotonic_now(), has_ended ? 1 : 0});
  });
}

void wake_recorders(const AttachRequest& attach, const RunningJob& job, LiveRecording& recording) {
  const std::string folder = std::filesystem::absolute(recording.folder());
  std::list<WakeRequest> requests;
  for (const pid_t process : job.standing_by) requests.emplace_back(process, folder);
  const auto has_exited = [&](pid_t process) {
    return std::filesystem::exists(end_marker(folder, process, true)) || !is_running(process);
  };
  const auto is_done = [&] {
    return std::ranges::all_of(job.standing_by, [&](pid_t process) {
      return std::filesystem::exists(end_marker(folder, process, false)) || has_exited(process);
    });
  };
  const auto unanswered = [&] { return job.standing_by.size() - count_recorders(folder); };
  wait_until([&] { return unanswered() == 0 || is_done() || attach.is_interrupted(); });
  if (unanswered() == job.standing_by.size()) {
    throw UserError(fmt::format(
        "process {} did not answer. It may be stopped, or may not see /tmp and {} as we do. Run "
        "gpuwhy inside its container, or choose another place with -o.",
        job.standing_by.front(), folder));
  }
  if (const std::size_t missed = unanswered() + job.others.size(); missed > 0) {
    recording.note_blind_spot(fmt::format(
        "{} of the job's processes use CUDA but did not stand by, or did not answer.", missed));
  }
  attach.on_start(false);
  while (!is_done() && !attach.is_interrupted() && !recording.plan().is_over(monotonic_now())) {
    recording.tick();
    pause_for(kAttachTick);
  }
  recording.end_by(monotonic_now());
  wait_until(is_done);
  note_leaving(recording, std::ranges::all_of(job.standing_by, has_exited));
}

void sample_from_outside(const AttachRequest& attach, const RunningJob& job,
                         LiveRecording& recording) {
  std::list<OutsideSampler> samplers;
  for (const pid_t process : job.others)
    samplers.emplace_back(process, recording.folder(), recording.plan());
  attach.on_start(true);
  // An even beat could keep step with the program's own loop.
  std::minstd_rand jitter(attach.process);
  const Nanos end = monotonic_now() + recording.plan().duration;
  while (std::ranges::any_of(job.others, is_running) && !attach.is_interrupted() &&
         monotonic_now() < end) {
    for (OutsideSampler& sampler : samplers) sampler.sample();
    recording.tick();
    pause_for(kAttachTick / 2 + static_cast<Nanos>(jitter()) % kAttachTick);
  }
  for (OutsideSampler& sampler : samplers) sampler.finish();
  note_leaving(recording, std::ranges::none_of(job.others, is_running));
}

TracingPlan plan_from_outside(const TracingPlan& asked, pid_t process) {
  if (asked.steps > 0 || !asked.range.empty()) {
    throw UserError(fmt::format(
        "process {} does not stand by, so its steps and ranges cannot be seen. Use --duration, or "
        "start it again after: eval \"$(gpuwhy standby)\"",
        process));
  }
  if (asked.duration > kLongestFromOutside)
    throw UserError("a job that does not stand by is watched for a --duration of 10m at most.");
  return {.duration = asked.duration > 0 ? asked.duration : kLongestFromOutside,
          .full = true,
          .light = true,
          .attached = true};
}

}  // namespace

std::filesystem::path record_running_job(const AttachRequest& attach, RunRequest request) {
  const RunningJob job = find_running_job(attach.process, attach.alone);
  const bool stands_by = !job.standing_by.empty();
  request.command = job.command;
  request.plan.attached = true;
  if (!stands_by) {
    const Nanos start = monotonic_now() + request.plan.delay;
    request.plan = plan_from_outside(request.plan, attach.process);
    while (monotonic_now() < start && !attach.is_interrupted()) pause_for(kAttachTick);
  } else if (attach.times_steps_first) {
    request.plan.delay = kTimingLead;
  }
  const auto refuse = [](std::error_code error) {
    if (error)
      throw UserError("cannot write a recording (" + error.message() +
                      "). Free some space, or choose another disk with -o.");
  };
  std::filesystem::path output;
  refuse(reserve_output(request, output));
  LiveRecording recording(request, output,
                          stands_by ? rec::Attachment::standby : rec::Attachment::outside);
  try {
    refuse(recording.part().flush());
    refuse(recording.publish_plan());
    recording.start_watching();
    stands_by ? wake_recorders(attach, job, recording)
              : sample_from_outside(attach, job, recording);
  } catch (const UserError&) {
    recording.stop_watching();
    std::filesystem::remove_all(recording.folder());
    throw;
  }
  return recording.save();
}

}  // namespace gpuwhy
