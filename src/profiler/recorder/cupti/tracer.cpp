#include "profiler/recorder/cupti/tracer.hpp"

#include "base/job_place.hpp"

#include <array>
#include <cstdlib>
#include <utility>

#include "profiler/recorder/cupti/activity_decoder.hpp"
#include "profiler/recorder/cupti/call_targets.hpp"
#include "profiler/recorder/driver_facts.hpp"
#include "profiler/recorder/own_threads.hpp"

namespace gpuwhy::recorder {
namespace {

constexpr std::uint32_t kVersionWithThreadBuffers = 21;

constexpr std::array kEssentialKinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};

std::atomic<Tracer*> active = nullptr;

bool wants_call_site(CallKind kind) {
  return is_wait(kind) || is_memory_call(kind) || kind == CallKind::copy;
}

constexpr const char* kNoLibrary =
    "no CUPTI library suits this driver. Install NVIDIA's (pip install nvidia-cuda-cupti for CUDA "
    "13, nvidia-cuda-cupti-cu12 for CUDA 12), or set GPUWHY_CUPTI to the path of a libcupti.so.";

std::string explain(const Cupti& cupti, CUptiResult refusal) {
  if (refusal == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return "another profiler or debugger holds CUPTI. Run the program without it.";
  }
  return "CUPTI refused with " + cupti.describe(refusal) +
         ". Set GPUWHY_CUPTI to a libcupti.so that matches the driver and the card.";
}

bool destroys_context(std::string_view name) {
  return equals_any(name, {"cudaDeviceReset", "cuCtxDestroy", "cuDevicePrimaryCtxReset"});
}

bool is_profiler_call(std::string_view name) {
  return name.ends_with("ProfilerStart") || name.ends_with("ProfilerStop");
}

}  // namespace

bool Tracer::attach(const TracingPlan& plan, Level level) {
  plan_ = plan;
  last_callback_ = 0;
  // Those of an earlier recording.
  reader_.discard();
  std::size_t dropped = 0;
  call_log_.take(dropped);
  const bool subscribes = level == Level::traced || plan.sample || plan.range == kProfilerApiRange;
  // A missing library is better known now than at the end of a delay.
  std::string failure = plan.ever_traces() ? start_cupti(subscribes) : "";
  if (!can_open_window()) level = Level::off;
  if (failure.empty() && level == Level::traced) {
    if (const CUptiResult result = switch_activities(true); result != CUPTI_SUCCESS)
      failure = explain(*cupti_, result);
  }
  if (!failure.empty()) {
    refuse(failure);
    return false;
  }
  const auto rank = rank_from_environment();
  const int driver = driver_version();
  journal_.write([&](RecordWriter& out) {
    out.add(rec::Attach{{},
                        monotonic_now(),
                        cupti_ ? cupti_->version() : 0,
                        driver,
                        out.text(library_),
                        rank ? rank->number : 0,
                        rank ? rank->world_size : 0,
                        1});
  });
  level_ = level;
  devices_recorded_ = false;
  attached_ = true;
  switch_callbacks();
  if (level == Level::light) {
    launch_log_.start();
    record_change(rec::TracingChange::light, monotonic_now());
  }
  if (level == Level::traced && plan.is_partial()) {
    record_change(plan.attached ? rec::TracingChange::on : rec::TracingChange::on_from_start,
                  monotonic_now());
  }
  return true;
}

void Tracer::refuse(const std::string& reason) {
  journal_.problem(rec::ProblemKind::not_recorded, reason);
  if (!plan_.attached) tell_user("cannot record this program, which goes on unrecorded: " + reason);
}

// Returns why not, if it fails.
std::string Tracer::start_cupti(bool subscribes) {
  if (is_subscribed_) return {};
  is_late_ = attached_ || plan_.attached;
  // The first library is the best suited, so its refusal says most.
  CUptiResult refusal = CUPTI_SUCCESS;
  std::string failure = kNoLibrary;
  for (const std::string& path : cupti_candidates(driver_version())) {
    cupti_ = open_cupti(path);
    if (!cupti_) continue;
    library_ = path;
    if (!subscribes) return {};
    runtime_.emplace(*cupti_, CUPTI_CB_DOMAIN_RUNTIME_API);
    driver_.emplace(*cupti_, CUPTI_CB_DOMAIN_DRIVER_API);
    const CUptiResult result = subscribe();
    if (result == CUPTI_SUCCESS) {
      is_subscribed_ = true;
      return {};
    }
    if (std::exchange(refusal, result) == CUPTI_SUCCESS) failure = explain(*cupti_, result);
    // Whoever got hold of the driver keeps it, so no other library may try.
    if (subscriber_ != nullptr || result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) break;
  }
  return failure;
}

void Tracer::set_attribute(CUpti_ActivityAttribute attribute, bool on) {
  std::uint8_t value = on ? 1 : 0;
  std::size_t size = sizeof value;
  cupti_->cuptiActivitySetAttribute(attribute, &size, &value);
}

CUptiResult Tracer::subscribe() {
  const Cupti& cupti = *cupti_;
  CUptiResult result = cupti.cuptiSubscribe(&subscriber_, on_callback, nullptr);
  if (result != CUPTI_SUCCESS) return result;
  active = this;
  set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, true);
  if (cupti.version() >= kVersionWithThreadBuffers)
    set_attribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, true);
  cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  result = cupti.cuptiActivityRegisterTimestampCallback(cupti_now);
  if (result == CUPTI_SUCCESS)
    result = cupti.cuptiActivityRegisterCallbacks(provide_buffer, accept_buffer);
  if (result != CUPTI_SUCCESS) return result;
  cupti.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE,
                            CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  return CUPTI_SUCCESS;
}

// If CUPTI 13.0 traces from before the first context, switching it off during a call can make
// later windows lose their kernels.
bool Tracer::can_open_window() const { return !plan_.sample || context_exists_; }

CUptiResult Tracer::switch_activities(bool on) {
  if (on) {
    // Once a context exists, CUPTI 13.0 ignores a request for one function's records.
    logs_calls_ = plan_.has_gaps() || cupti_->cuptiActivityEnableRuntimeApi == nullptr;
    call_log_.start();
  }
  const auto change = on ? cupti_->cuptiActivityEnable : cupti_->cuptiActivityDisable;
  for (const auto kind : kEssentialKinds) {
    if (const CUptiResult result = change(kind); result != CUPTI_SUCCESS && on) return result;
  }
  change(CUPTI_ACTIVITY_KIND_MEMCPY2);
  // With gaps only some allocations would be seen, and their total would be wrong.
  if (!plan_.has_gaps()) change(CUPTI_ACTIVITY_KIND_MEMORY2);
  if (!logs_calls_) {
    switch_calls(*runtime_, on);
    switch_calls(*driver_, on);
  }
  return CUPTI_SUCCESS;
}

// Only for a program that has managed memory, since the driver then logs every migration.
void Tracer::switch_migrations(bool on) {
  on = on && has_managed_memory_;
  if (std::exchange(traces_migrations_, on) == on) return;
  if (!on) return void(cupti_->cuptiActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER));
  constexpr auto kScope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
  std::array<CUpti_ActivityUnifiedMemoryCounterConfig, 2> counters{
      {{kScope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, 0, 1},
       {kScope, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, 0, 1}}};
  CUptiResult result =
      cupti_->cuptiActivityConfigureUnifiedMemoryCounter(counters.data(), counters.size());
  if (result == CUPTI_SUCCESS)
    result = cupti_->cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  if (result == CUPTI_SUCCESS) return;
  journal_.problem(rec::ProblemKind::note,
                   "page faults in managed memory count as kernel time, since CUPTI refused to "
                   "report them (" +
                       cupti_->describe(result) + ").");
}

void Tracer::switch_calls(const ApiTable& api, bool on) {
  const bool runtime = api.domain() == CUPTI_CB_DOMAIN_RUNTIME_API;
  const auto trace_one =
      runtime ? cupti_->cuptiActivityEnableRuntimeApi : cupti_->cuptiActivityEnableDriverApi;
  for (CUpti_CallbackId id = 1; id < api.size(); ++id) {
    if (api[id].traced) trace_one(id, on ? 1 : 0);
  }
}

bool Tracer::wants_callback(const ApiFunction& function) const {
  const CallKind kind = function.kind;
  if (!attached_) return false;
  if (plan_.range == kProfilerApiRange && is_profiler_call(function.name)) return true;
  if (level_ != Level::traced) return false;
  if (logs_calls_ && function.traced) return true;
  if (wants_call_site(kind) || destroys_context(function.name)) return true;
  return has_target(kind) || (reports_launches_ && issues_work(kind));
}

void Tracer::switch_callbacks() {
  if (!is_subscribed_) return;
  for (const ApiTable* api : {&*runtime_, &*driver_}) {
    for (CUpti_CallbackId id = 1; id < api->size(); ++id) {
      const bool on = wants_callback((*api)[id]);
      const std::pair key{api->domain(), id};
      if (on ? callbacks_.insert(key).second : callbacks_.erase(key) > 0)
        cupti_->cuptiEnableCallback(on ? 1 : 0, subscriber_, api->domain(), id);
    }
  }
}

void Tracer::follow_labeller() {
  if (!attached_) return labeller_.update(false);
  labeller_.update(level_ == Level::traced && journal_.windows().is_open());
  // After a late start, only a call shows that there is a context.
  const bool on = labeller_.wants_launches() || (is_late_ && !context_exists_);
  if (std::exchange(reports_launches_, on) != on) switch_callbacks();
}

void Tracer::record_change(rec::TracingChange change, Nanos time) {
  journal_.write([&](RecordWriter& out) { out.add(rec::Tracing{{}, time, change}); });
}

// A start is recorded after switching and an end before, so a window is never too wide.
void Tracer::set_level(Level level, Nanos due) {
  using enum rec::TracingChange;
  if (!attached_ || !can_open_window()) return;
  switch_migrations(level == Level::traced);
  if (level_ == level) return;
  const Level before = level_.exchange(level);
  const bool ends_range = before == Level::traced && !plan_.range.empty();
  launch_log_.stop();
  if (before != Level::off) record_change(ends_range ? end_of_range : off, due);
  if (const std::string failure = level == Level::traced ? start_cupti(true) : "";
      !failure.empty()) {
    level_ = Level::off;
    refuse(failure);
    return detach();
  }
  const CUptiResult result = before == Level::traced || level == Level::traced
                                 ? switch_activities(level == Level::traced)
                                 : CUPTI_SUCCESS;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    // CUPTI is the other profiler's now, so nothing may be switched off.
    attached_ = false;
    abandon();
    return record_takeover();
  }
  if (result != CUPTI_SUCCESS) {
    journal_.problem(rec::ProblemKind::not_recorded, explain(*cupti_, result));
    return detach();
  }
  switch_callbacks();
  if (level == Level::light) launch_log_.start();
  if (level != Level::off) record_change(level == Level::traced ? on : light, monotonic_now());
  is_drained_ = false;
  // A call that is under way now may never get its record, which is no sign of a takeover.
  last_callback_ = 0;
}

void Tracer::provide_buffer(std::uint8_t** bytes, std::size_t* size, std::size_t* max_records) {
  Tracer* tracer = active;
  const auto buffer = tracer != nullptr ? tracer->reader_.buffers().lend() : BufferPool::Buffer{};
  *bytes = buffer.bytes;
  *size = buffer.size;
  *max_records = 0;
}

void Tracer::accept_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* bytes,
                           std::size_t size, std::size_t used) {
  Tracer* tracer = active;
  if (tracer == nullptr) return std::free(bytes);
  shielded([&] { tracer->reader_.buffers().accept({bytes, size, used}); });
}

void Tracer::on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* data) {
  Tracer* tracer = active;
  if (tracer == nullptr || on_own_thread()) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    tracer->context_exists_ = true;
  } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    const auto& api = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? tracer->runtime_ : tracer->driver_;
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    const bool entering = call.callbackSite == CUPTI_API_ENTER;
    // So that the call's time holds none of our own work.
    shielded([&] {
      if (entering) tracer->on_call((*api)[id], call);
      if (tracer->logs_calls_) tracer->call_log_.add(domain, id, call);
      if (!entering) tracer->on_call((*api)[id], call);
    });
  }
}

void Tracer::on_call(const ApiFunction& function, const CUpti_CallbackData& call) {
  const bool entering = call.callbackSite == CUPTI_API_ENTER;
  const std::uint32_t correlation = call.correlationId;
  // The runtime's call into the driver may arrive too, with the same correlation.
  thread_local std::array<std::uint32_t, 2> last_correlation{};
  if (std::exchange(last_correlation[entering ? 0 : 1], correlation) == correlation) return;
  const Level level = level_;
  if (!entering && issues_work(function.kind) && call.context != nullptr && !context_exists_)
    context_exists_ = true;
  if (function.kind == CallKind::other && is_profiler_call(function.name)) {
    if (!entering)
      on_event_(function.name.ends_with("Start") ? Event::profiler_start : Event::profiler_stop);
    return;
  }
  if (!entering && function.kind == CallKind::allocate && function.name.ends_with("Managed") &&
      !has_managed_memory_.exchange(true))
    on_event_(Event::managed_memory);
  if (entering && issues_work(function.kind)) labeller_.on_launch(function.kind, correlation);
  if (entering && level == Level::traced &&
      (logs_calls_ ? issues_work(function.kind) : wants_call_site(function.kind)))
    last_callback_.store(monotonic_now(), std::memory_order_relaxed);
  if (entering && wants_call_site(function.kind)) {
    sampler_.capture_call_site(function.kind, correlation);
  } else if (entering && destroys_context(function.name)) {
    cupti_->cuptiActivityFlushAll(0);
  } else if (!entering && has_target(function.kind) && level == Level::traced) {
    if (auto target = target_of(*cupti_, function.kind, call)) {
      target->correlation = correlation;
      journal_.write_detail([&](RecordWriter& out) { out.add(*target); });
    }
  }
  const auto* result = static_cast<const int*>(call.functionReturnValue);
  if (!entering && wants_call_site(function.kind) && result != nullptr && is_failure(*result))
    sampler_.capture_failure(correlation);
}

void Tracer::collect(bool exiting) {
  if (!attached_) return;
  const Nanos started = monotonic_now();
  if (level_ == Level::light) launch_log_.collect();
  if (is_subscribed_ && (exiting || context_exists_))
    cupti_->cuptiActivityFlushAll(exiting ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  if (exiting || context_exists_ || launch_log_.has_seen_calls())
    devices_recorded_ = devices_recorded_ || record_devices(journal_);
  std::size_t dropped = 0;
  if (context_exists_) cupti_->cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  read_activities(started, call_log_.take(dropped));
  journal_.lost(dropped);
  if (exiting && taken_over()) record_takeover();
}

void Tracer::read_activities(Nanos flushed_at, std::span<const CUpti_ActivityAPI> calls) {
  const auto outcome = is_subscribed_ ? reader_.read({*cupti_, *runtime_, *driver_}, calls)
                                      : ActivityReader::Outcome{};
  is_drained_ = outcome.is_drained;
  if (outcome.is_drained && !taken_over() && (level_ != Level::off || outcome.has_read_buffers)) {
    journal_.write_detail([&](RecordWriter& out) { out.add(rec::Complete{{}, flushed_at}); });
  }
}

Nanos Tracer::last_reported() const {
  return logs_calls_ ? reader_.last_work() : reader_.last_call();
}

bool Tracer::taken_over() const { return last_callback_ > last_reported() + 100 * kMillisecond; }

void Tracer::record_takeover() {
  journal_.write([&](RecordWriter& out) {
    out.add(rec::Problem{{},
                         last_reported(),
                         rec::ProblemKind::stopped,
                         out.text("a profiler inside the program took CUPTI over. Switch that one "
                                  "off, or give its trace to gpuwhy report.")});
  });
}

void Tracer::detach() {
  labeller_.stop();
  if (!attached_.exchange(false)) return;
  launch_log_.stop();
  switch_migrations(false);
  if (level_.exchange(Level::off) == Level::traced) switch_activities(false);
  switch_callbacks();
}

void Tracer::release() {
  if (active.exchange(nullptr) == nullptr) return;
  // The next profiler's buffers may hold anything.
  set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, false);
  cupti_->cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
  cupti_->cuptiUnsubscribe(subscriber_);
}

void Tracer::abandon() {
  active = nullptr;
  LaunchLog::abandon();
}

}  // namespace gpuwhy::recorder
