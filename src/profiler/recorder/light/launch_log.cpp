#include "profiler/recorder/light/launch_log.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/strings.hpp"
#include "profiler/recorder/driver_facts.hpp"
#include "profiler/recorder/own_threads.hpp"

namespace gpuwhy::recorder {
namespace {

constexpr std::array kWrappedNames{
    "cuLaunchKernel",      "cuLaunchKernelEx",   "cuLaunchCooperativeKernel",
    "cuGraphLaunch",       "cuMemsetD8",         "cuMemsetD8Async",
    "cuMemsetD32Async",    "cuMemcpy",           "cuMemcpyAsync",
    "cuMemcpyHtoD",        "cuMemcpyHtoDAsync",  "cuMemcpyDtoH",
    "cuMemcpyDtoHAsync",   "cuMemcpyDtoD",       "cuMemcpyDtoDAsync",
    "cuMemcpy2DAsync",     "cuMemcpyPeerAsync",  "cuCtxSynchronize",
    "cuStreamSynchronize", "cuEventSynchronize", "cuMemAlloc",
    "cuMemFree",           "cuMemCreate",        "cuMemHostAlloc"};

rec::ActivityKind work_of(std::string_view name) {
  return contains(name, "Launch")   ? rec::ActivityKind::kernel
         : contains(name, "HtoD")   ? rec::ActivityKind::to_device
         : contains(name, "DtoH")   ? rec::ActivityKind::to_host
         : contains(name, "Memcpy") ? rec::ActivityKind::on_device
                                    : rec::ActivityKind::set;
}

}  // namespace

std::array<LaunchLog::Wrapped, LaunchLog::kMostWrapped> LaunchLog::functions;
std::atomic<LaunchLog*> LaunchLog::running = nullptr;

// It reads more arguments than most callers pass. Those are other bytes of the caller's frame.
template <std::size_t kPlace, class... Words>
int LaunchLog::wrapper(Words... words) {
  const Wrapped& function = functions[kPlace];
  LaunchLog* log = running.load(std::memory_order_acquire);
  if (log == nullptr) return function.real(words...);
  // A third of our cost is the clock, and a launch's length adds little to the gap before it.
  const Nanos start = function.kind != CallKind::launch ? monotonic_now() : 0;
  const int result = function.real(words...);
  log->add({.start = start, .function = &function, .result = result},
           std::array{words...}[function.kernel_argument]);
  return result;
}

void LaunchLog::find_functions() {
  const auto wrappers = []<std::size_t... kPlaces>(std::index_sequence<kPlaces...>) {
    return std::array<Function, kMostWrapped>{wrapper<kPlaces>...};
  }
  (std::make_index_sequence<kMostWrapped>());
  for (const char* name : kWrappedNames) {
    for (void* form : forms_of(name)) {
      const std::size_t place = wrappers_.size();
      if (place == kMostWrapped || wrappers_.contains(reinterpret_cast<Address>(form))) continue;
      wrappers_[reinterpret_cast<Address>(form)] = reinterpret_cast<Address>(wrappers[place]);
      // An extended launch takes its configuration first.
      functions[place] = {reinterpret_cast<Function>(form), name, classify_call(name),
                          work_of(name), std::string_view(name).ends_with("Ex") ? 1U : 0U};
    }
  }
}

void LaunchLog::start() {
  if (wrappers_.empty()) find_functions();
  {
    // Those of an earlier recording.
    const std::lock_guard lock(mutex_);
    entries_ = {};
  }
  stored_.replace(wrappers_);
  running = this;
}

void LaunchLog::stop() {
  if (running.exchange(nullptr) != nullptr) collect();
}

void LaunchLog::abandon() { running = nullptr; }

void LaunchLog::add(Entry entry, Address kernel) {
  // A program may build graphs without end.
  constexpr std::size_t kMostNames = 20'000;
  entry.end = monotonic_now();
  if (entry.start == 0) entry.start = entry.end;
  entry.thread = this_thread_id();
  shielded([&] {
    const bool has_queued = entry.result == 0 && issues_work(entry.function->kind);
    if (has_queued) entry.device = current_device();
    std::unique_lock lock(mutex_);
    if (has_queued && entry.function->work == rec::ActivityKind::kernel) {
      if (const auto known = names_.find(kernel); known != names_.end()) {
        entry.kernel = known->second;
      } else if (const std::size_t number = names_.size(); number < kMostNames) {
        lock.unlock();
        std::string name = entry.function->kind == CallKind::launch ? kernel_name(kernel) : "";
        if (name.empty()) name = fmt::format("{}{})", rec::kUnnamedLaunch, number);
        journal_.write([&](RecordWriter& out) { entry.kernel = out.lasting_text(name); });
        lock.lock();
        names_[kernel] = entry.kernel;
      }
    }
    const rec::Field correlation = correlation_ + std::ssize(entries_);
    if (!entries_.add(entry)) return;
    lock.unlock();
    if (is_failure(entry.result)) sampler_.capture_failure(correlation);
  });
}

void LaunchLog::collect() {
  std::unique_lock lock(mutex_);
  std::size_t dropped = 0;
  const std::span<const Entry> taken = entries_.take(dropped);
  rec::Field correlation = std::exchange(correlation_, correlation_ + std::ssize(taken));
  lock.unlock();
  pid_t watched = 0;
  for (const Entry& entry : taken) {
    if (issues_work(entry.function->kind) && std::exchange(watched, entry.thread) != entry.thread)
      sampler_.watch(watched);
    // One at a time, so that no thread of the program waits long for the journal.
    journal_.write([&](RecordWriter& out) { write(entry, correlation++, out); });
  }
  journal_.lost(dropped);
  if (running != nullptr) stored_.replace(wrappers_);
}

void LaunchLog::write(const Entry& entry, rec::Field correlation, RecordWriter& out) {
  // Longer than nothing, so that the work has a place in time.
  constexpr Nanos kTokenDuration = 100;
  const Wrapped& function = *entry.function;
  const bool has_queued = issues_work(function.kind) && entry.result == 0;
  const rec::Queued work{
      {{}, entry.end, correlation, kTokenDuration, function.work, entry.device, 0, entry.kernel}};
  CaptureWindows& windows = journal_.windows();
  const bool is_captured = has_queued ? windows.captures(work, entry.kernel, out)
                                      : windows.captures(entry.start, entry.end, out);
  if (!is_captured && entry.result == 0) return;
  const rec::Call call{{},           entry.start,
                       correlation,  entry.end - entry.start,
                       entry.thread, out.text(function.name),
                       entry.result};
  if (is_captured || (is_failure(entry.result) && windows.keeps_failure(call, out))) out.add(call);
  if (has_queued) out.add(work);
}

}  // namespace gpuwhy::recorder
