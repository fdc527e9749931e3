#include "profiler/recorder/session.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>
#include <utility>

#include "base/files.hpp"
#include "base/job_place.hpp"
#include "gpu/nvml/driver_presence.hpp"
#include "profiler/format/parts.hpp"
#include "profiler/format/standby.hpp"
#include "profiler/recorder/own_threads.hpp"
#include "profiler/recorder/watched_sleep.hpp"

namespace gpuwhy::recorder {
namespace {

constexpr Nanos kFlushPeriod = 250 * kMillisecond;
// A flush shows that a sampled window is full, or that the last work has come in.
constexpr Nanos kShortFlushPeriod = 50 * kMillisecond;
constexpr std::chrono::milliseconds kStandbyPeriod{200};
// A stuck driver or file system must not keep the program from going on.
constexpr Nanos kFlushTimeLimit = 10 * kSecond;
constexpr Nanos kSwitchTimeLimit = 2 * kSecond;

std::atomic<Session*> current = nullptr;
std::atomic<bool> starting = false;

}  // namespace

Session* Session::existing() { return current.load(std::memory_order_acquire); }

Session* Session::get(bool stands_by) {
  if (Session* session = existing()) return session;
  static std::atomic<pid_t> started_in = 0;
  const char* folder = getenv(kPartsVariable);
  const TracingPlan plan = TracingPlan::decode(getenv(kPlanVariable));
  const bool records = folder != nullptr && !plan.is_over(monotonic_now());
  if (!records && !stands_by && getenv(kStandbyVariable) == nullptr) return nullptr;
  if (starting.exchange(true)) {
    // Another thread is starting it, unless this is a forked child that must stay unrecorded.
    for (int i = 0; i < 1000 && current == nullptr && started_in == getpid(); ++i) usleep(1000);
    return current;
  }
  const bool first_in_family = started_in.exchange(getpid()) == 0;
  if (first_in_family) install_process_hooks();
  auto* session = new Session(random_source(), !records);
  if (records && session->begin(folder, plan))
    start_thread("gpuwhy-writer", [session] { session->flush_until_over(); });
  current = session;
  return session;
}

Session::Session(rec::Field source, bool stands_by)
    : stands_by_(stands_by),
      journal_(source),
      raw_stacks_(source, journal_),
      sampler_(journal_, raw_stacks_),
      labeller_(journal_, sampler_, [this] { wake_writer(); }),
      tracer_(journal_, sampler_, labeller_, [this](Tracer::Event event) { on_event(event); }) {}

void Session::on_event(Tracer::Event event) {
  switch (event) {
    case Tracer::Event::profiler_start:
      return void(enter_range(kProfilerApiRange));
    case Tracer::Event::profiler_stop:
      return leave_chosen_range();
    case Tracer::Event::managed_memory:
      return await_flush(Ending::none, kSwitchTimeLimit);
  }
}

void Session::install_process_hooks() {
  std::atexit(finish);
  pthread_atfork(nullptr, nullptr, [] {
    // The parent's locks may be held for ever here, so its session is abandoned untouched.
    if (Session* parent = current.exchange(nullptr)) {
      starting = parent->cuda_started_.load();
      Tracer::abandon();
    }
  });
}

// False once the process is ending, or has a profiler of its own.
bool Session::begin(const std::string& folder, const TracingPlan& plan) {
  {
    const std::lock_guard lock(mutex_);
    if (ending_ != Ending::none) return false;
    is_writing_ = true;
  }
  const std::lock_guard lock(switch_mutex_);
  folder_ = folder;
  plan_ = plan;
  may_trace_ = stands_by_ || plan.ever_traces();
  notes_ = {};
  revision_.clear();
  began_ = monotonic_now();
  range_.choose(plan.range, plan.steps);
  journal_.open(folder, plan);
  raw_stacks_.open(folder);
  labeller_.start();
  level_ = plan.level_at(began_);
  sampler_.set_sparing(level_ == Level::light);
  sampler_.set_paused(level_ == Level::off);
  journal_.write([&](RecordWriter& out) {
    out.add(rec::Process{{},
                         began_,
                         getpid(),
                         out.text(program_invocation_short_name),
                         out.text(host_name()),
                         wall_clock_offset()});
  });
  return is_open_ = true;
}

void Session::on_cuda_start() {
  if (cuda_started_.exchange(true)) return;
  if (stands_by_) {
    // A job that has started a profiler of its own must not be woken.
    watch_other_profilers();
    stand_by();
    std::atexit(finish);
  }
  // A process that dies at once must still have recorded that it started CUDA.
  if (attach_tracer()) await_flush(Ending::none, kFlushTimeLimit);
}

bool Session::attach_tracer() {
  const std::lock_guard lock(switch_mutex_);
  if (!is_open_ || tracer_is_writers_ || plan_.is_over(monotonic_now())) return false;
  if (tracer_.attach(plan_, level_)) {
    sampler_.start();
    if (plan_.ever_traces()) other_profilers_.watch();
  }
  tracer_.follow_labeller();
  tracer_is_writers_ = true;
  // Registered again after CUPTI's own exit handlers, so that it runs before them.
  static const int kRegistered = std::atexit(finish);
  return kRegistered == 0;
}

void Session::watch_other_profilers() {
  const std::lock_guard lock(switch_mutex_);
  other_profilers_.watch();
}

bool Session::stand_by() {
  if (stands_by_ && !is_listening_.exchange(true))
    start_thread(kStandbyThread, [this] { serve_requests(); });
  const std::lock_guard lock(mutex_);
  return stands_by_ && ending_ == Ending::none;
}

void Session::serve_requests() {
  for (; stand_by(); std::this_thread::sleep_for(kStandbyPeriod)) {
    if (cuda_started_) watch_other_profilers();
    const auto folder = WakeRequest::for_this_process();
    if (!folder) continue;
    const auto plan =
        TracingPlan::decode(read_file(*folder + "/" + kPlanFile).value_or("").c_str());
    // A request stays up for a moment after it has been served.
    if (!plan.attached || plan.launched <= began_ || !begin(*folder, plan)) continue;
    if (cuda_started_ || has_started_cuda(getpid())) {
      cuda_started_ = true;
      attach_tracer();
    }
    wake_writer();
    flush_until_over();
  }
}

void Session::finish() {
  shielded([] {
    if (Session* session = current) session->await_flush(Ending::exit, kFlushTimeLimit);
  });
}

void Session::make_way() {
  shielded([] {
    Session* session = current;
    if (session == nullptr) return;
    session->await_flush(Ending::other_profiler, kFlushTimeLimit);
    const std::lock_guard lock(session->switch_mutex_);
    if (!session->is_open_) session->tracer_.release();
  });
}

bool Session::enter_range(std::string_view name) {
  if (level_ == Level::off || !range_.is_named(name)) return false;
  if (range_.enter()) await_flush(Ending::none, kSwitchTimeLimit);
  return true;
}

void Session::leave_chosen_range() {
  if (range_.leave()) await_flush(Ending::none, kSwitchTimeLimit);
}

// With an ending, it waits until the recording is over.
void Session::await_flush(Ending ending, Nanos patience) {
  std::unique_lock lock(mutex_);
  if (ending != Ending::none && ending_ != Ending::exit) ending_ = ending;
  const std::uint64_t ticket = ++requested_;
  changed_.notify_all();
  changed_.wait_for(lock, std::chrono::nanoseconds(patience),
                    [&] { return !is_writing_ || (ending == Ending::none && served_ >= ticket); });
}

void Session::wake_writer() {
  const std::lock_guard lock(mutex_);
  ++requested_;
  changed_.notify_all();
}

void Session::flush_until_over() {
  std::unique_lock lock(mutex_);
  for (bool goes_on = true; goes_on;) {
    const Nanos pause = std::max<Nanos>(0, time_to_next_flush());
    // The sampler watches too, but may be off, or awake as the process stops.
    const WatchedSleep sleep(pause);
    changed_.wait_for(lock, std::chrono::nanoseconds(pause), [&] { return requested_ > served_; });
    const std::uint64_t ticket = requested_;
    const Ending ending = ending_;
    lock.unlock();
    sleep.end(journal_);
    revise_plan(ending);
    const bool is_last = is_closing(ending);
    follow_plan();
    goes_on = flush(is_last) && !is_last;
    if (!goes_on) {
      const std::lock_guard switching(switch_mutex_);
      if (ending != Ending::exit) tracer_.detach();
      level_ = Level::off;
      stands_by_ ? sampler_.set_paused(true) : sampler_.stop();
      journal_.close();
      tracer_is_writers_ = is_open_ = false;
      if (plan_.attached)
        write_file(end_marker(folder_, getpid(), ending == Ending::exit), "", O_CREAT, kOwnerOnly);
    }
    lock.lock();
    served_ = ticket;
    is_writing_ = goes_on;
    changed_.notify_all();
  }
}

void Session::revise_plan(Ending ending) {
  const bool may_be_revised = plan_.attached || (plan_.steps > 0 && plan_.range.empty());
  const auto revision = may_be_revised ? read_file(folder_ + "/" + kPlanFile) : std::nullopt;
  const bool is_abandoned = plan_.attached && WakeRequest::for_this_process() != folder_;
  const Nanos now = monotonic_now();
  const std::lock_guard lock(switch_mutex_);
  if (plan_.is_over(now)) return;
  if (revision && std::exchange(revision_, *revision) != *revision)
    plan_ = TracingPlan::decode(revision->c_str());
  if (plan_.light && range_.stage() >= ChosenRange::Stage::begun) plan_.trace_from(now);
  if (ending == Ending::other_profiler) {
    journal_.problem(rec::ProblemKind::stopped,
                     "the program started a profiler of its own, which needs CUPTI to itself. Give "
                     "that one's trace to gpuwhy report, or switch it off.");
  }
  if (is_abandoned || ending == Ending::other_profiler ||
      range_.stage() == ChosenRange::Stage::ended)
    plan_.end_by(now);
  if (tracer_is_writers_ && (stands_by_ || plan_.ever_traces())) other_profilers_.watch();
}

// After the plan, CUPTI still has the GPU's last work to report.
bool Session::is_closing(Ending ending) const {
  if (ending == Ending::exit) return true;
  const Nanos now = monotonic_now();
  // A range can end long before the work that it queued.
  const bool has_queue = !plan_.range.empty() && ending == Ending::none;
  return plan_.is_over(now - (has_queue ? kFlushTimeLimit : kClosingTime)) ||
         (plan_.is_over(now) && level_ == Level::off && tracer_.is_drained());
}

Nanos Session::time_to_next_flush() {
  const Nanos now = monotonic_now();
  // A young program's libraries are still looking the driver up, and each must be wrapped.
  const bool is_young = level_ == Level::light && now - began_ < 10 * kSecond;
  const bool is_urgent = (plan_.sample && level_ != Level::off) || plan_.is_over(now) || is_young;
  // CUPTI holds a buffer back while one of its kernels runs. An even beat could keep step with the
  // program's loop, and find one running every time.
  const Nanos longest = is_urgent ? kShortFlushPeriod : kFlushPeriod;
  const Nanos period = longest - static_cast<Nanos>(jitter_()) % (longest / 5);
  Nanos pause = std::min(period, journal_.windows().next_opening() - now);
  if (const auto window = plan_.window_from(now); window && plan_.is_partial()) {
    const Nanos start = plan_.launched + window->start;
    pause = std::min(pause, (now < start ? start : plan_.launched + window->end) - now);
  }
  return pause;
}

void Session::follow_plan() {
  const Nanos now = monotonic_now();
  Level level = plan_.level_at(now);
  if (level == Level::traced && plan_.sample) {
    const TracingPlan::Window window = *plan_.window_from(now);
    if (std::exchange(window_start_, window.start) != window.start)
      activities_before_ = tracer_.activities();
    if (tracer_.activities() - activities_before_ >= plan_.most_activities_in(window))
      level = Level::off;
  }
  const bool ends_light = level_.exchange(level) == Level::light && level == Level::traced;
  // What was timed at the light level leaves the allowance for tracing whole.
  const std::int64_t used = ends_light ? journal_.disk().used() : 0;
  journal_.write([&](RecordWriter& out) {
    CaptureWindows& windows = journal_.windows();
    if (!ends_light) return windows.open_if_due(now, out);
    windows.write_totals(now, true, out);
    windows.start(plan_, used, out);
  });
  sampler_.set_sparing(level == Level::light);
  sampler_.set_paused(level == Level::off || !journal_.windows().is_open());
  if (!tracer_is_writers_) return;
  tracer_.set_level(level, plan_.is_over(now) ? plan_.end() : now);
  tracer_.follow_labeller();
}

bool Session::flush(bool is_last) {
  if (is_last) sampler_.set_paused(true);
  const Nanos now = monotonic_now();
  tracer_.collect(is_last);
  labeller_.flush(is_last);
  raw_stacks_.flush();
  // Totals end before the next window is due, which then opens on time.
  const Nanos until = is_last ? now : std::min(now, journal_.windows().next_opening());
  journal_.write([&](RecordWriter& out) { journal_.windows().write_totals(until, is_last, out); });
  // The window may have filled just now.
  if (!is_last) follow_plan();
  notes_.take(journal_, cuda_started_, is_last);
  if (is_last) journal_.write([](RecordWriter& out) { out.add(rec::End{{}, monotonic_now()}); });
  const auto error = journal_.flush();
  // A missing folder means that gpuwhy has finished and this process outlived the command.
  if (error == std::errc::no_space_on_device) {
    tell_user(std::string("recording stops here, and the program goes on: ") + kDiskNearlyFull);
  } else if (error && error != std::errc::no_such_file_or_directory) {
    tell_user(
        "cannot write the recording (" + error.message() +
        "). The program goes on unrecorded. Free some space, or choose another disk with -o.");
  }
  return !error;
}

}  // namespace gpuwhy::recorder
