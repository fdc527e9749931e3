#include "profiler/recorder/cupti/call_log.hpp"

#include "profiler/recorder/cupti/activity_decoder.hpp"
#include "profiler/recorder/own_threads.hpp"

namespace gpuwhy::recorder {

void CallLog::start() { started_ = cupti_now(); }

void CallLog::add(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                  const CUpti_CallbackData& call) {
  const bool is_runtimes = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  std::uint64_t& start = *call.correlationData;
  if (call.callbackSite == CUPTI_API_ENTER) {
    // The runtime's own calls into the driver share its correlation.
    thread_local std::uint32_t runtimes_correlation = 0;
    if (is_runtimes) runtimes_correlation = call.correlationId;
    start = is_runtimes || call.correlationId != runtimes_correlation ? cupti_now() : 0;
    return;
  }
  if (start < started_) return;
  const auto* result = static_cast<const std::uint32_t*>(call.functionReturnValue);
  const CUpti_ActivityAPI record{
      .kind = is_runtimes ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER,
      .cbid = id,
      .start = start,
      .end = cupti_now(),
      .threadId = static_cast<std::uint32_t>(this_thread_id()),
      .correlationId = call.correlationId,
      .returnValue = result != nullptr ? *result : 0};
  const std::lock_guard lock(mutex_);
  calls_.add(record);
}

std::span<const CUpti_ActivityAPI> CallLog::take(std::size_t& dropped) {
  const std::lock_guard lock(mutex_);
  return calls_.take(dropped);
}

}  // namespace gpuwhy::recorder
