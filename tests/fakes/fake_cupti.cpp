// A fake libcupti with the habits that matter to the recorder: it reports only what was
// enabled, ignores a single call that is enabled once work has begun, holds back a buffer with
// unfinished work, hangs if flushed in a forked child, and aborts if it is finalised, as the real
// one can when another thread is in the driver.
//
// FAKE_CUPTI=taken|refuses|drops|no_faults makes it fail in that way, and =slow makes traced
// launches dear.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include "base/time.hpp"
#include "fake_gpu.hpp"

namespace {

constexpr std::size_t kRecordBytes = 256;

struct Buffer {
  std::uint8_t* bytes = nullptr;
  std::size_t size = 0;
  std::size_t used = 0;
  std::uint64_t complete_at = 0;
};

struct State {
  std::mutex mutex;
  pid_t pid = getpid();
  CUpti_CallbackFunc subscriber = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> kinds;
  std::set<CUpti_CallbackId> calls;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::deque<Buffer> buffers;
  std::size_t dropped = 0;
  std::uint64_t clock_lead = 0;
  bool stolen = false;
  bool trusts_buffers = false;  // to be zeroed
  bool work_began = false;
};

State& state = *new State;

template <class Item>
void set_member(std::set<Item>& items, const Item& item, bool member) {
  if (member) items.insert(item);
  if (!member) items.erase(item);
}

bool behaves(std::string_view way) {
  const char* chosen = getenv("FAKE_CUPTI");
  return chosen != nullptr && chosen == way;
}

void called(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  std::unique_lock lock(state.mutex);
  const CUpti_CallbackFunc subscriber =
      state.callbacks.contains({domain, id}) ? state.subscriber : nullptr;
  const bool is_slowed = id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000 &&
                         state.kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  lock.unlock();
  if (subscriber != nullptr) subscriber(nullptr, domain, id, &data);
  static const bool kIsSlow = behaves("slow");
  const auto until = gpuwhy::monotonic_now() + 20 * gpuwhy::kMicrosecond;
  while (kIsSlow && is_slowed && gpuwhy::monotonic_now() < until) {
  }
}

template <class Record>
void shift(void* bytes) {
  auto& record = *static_cast<Record*>(bytes);
  if (record.start == 0) return;
  record.start += state.clock_lead;
  record.end += state.clock_lead;
}

void put_on_clock(void* record) {
  switch (static_cast<CUpti_Activity*>(record)->kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
      return shift<CUpti_ActivityAPI>(record);
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return shift<CUpti_ActivityKernel10>(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return shift<CUpti_ActivityMemcpy6>(record);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return shift<CUpti_ActivityUnifiedMemoryCounter3>(record);
    default:
      static_cast<CUpti_ActivityMemory4*>(record)->timestamp += state.clock_lead;
  }
}

void recorded(const void* record, std::size_t size, std::uint64_t complete_at) {
  const std::lock_guard lock(state.mutex);
  const auto& call = *static_cast<const CUpti_ActivityAPI*>(record);
  state.work_began = true;
  const bool chosen = call.kind == CUPTI_ACTIVITY_KIND_RUNTIME && state.calls.contains(call.cbid);
  if (state.stolen || (!chosen && !state.kinds.contains(call.kind))) return;
  if (behaves("drops") && call.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    ++state.dropped;
    return;
  }
  if (state.buffers.empty() ||
      state.buffers.back().used + kRecordBytes > state.buffers.back().size) {
    Buffer fresh;
    std::size_t max_records = 0;
    state.request(&fresh.bytes, &fresh.size, &max_records);
    if (fresh.bytes == nullptr) return;
    if (state.trusts_buffers && fresh.bytes[0] != 0) std::abort();
    state.buffers.push_back(fresh);
  }
  Buffer& buffer = state.buffers.back();
  std::memcpy(buffer.bytes + buffer.used, record, size);
  put_on_clock(buffer.bytes + buffer.used);
  buffer.used += kRecordBytes;
  buffer.complete_at = std::max(buffer.complete_at, complete_at);
}

}  // namespace

extern "C" {

// What a profiler inside the program does to us: the buffers become its own.
void fakeStealBuffers() { state.stolen = true; }

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  *version = FAKE_CUPTI_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  *text = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
#define NAMED(function) \
  { CUPTI_RUNTIME_TRACE_CBID_##function, #function }
  const std::map<std::uint32_t, const char*> names{
      NAMED(cudaLaunchKernel_v7000),  NAMED(cudaMemcpyAsync_v3020),
      NAMED(cudaMalloc_v3020),        NAMED(cudaDeviceSynchronize_v3020),
      NAMED(cudaSetDevice_v3020),     NAMED(cudaGraphLaunch_v10000),
      NAMED(cudaProfilerStart_v4000), NAMED(cudaProfilerStop_v4000),
      NAMED(cudaMallocManaged_v6000), NAMED(cudaMemPrefetchAsync_v8000)};
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API || !names.contains(id)) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  *name = names.at(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void*) {
  const std::lock_guard lock(state.mutex);
  if (behaves("taken") || state.subscriber != nullptr)
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (behaves("refuses")) return CUPTI_ERROR_NOT_INITIALIZED;
  static const FakeObserver observer{called, recorded};
  fakeObserve(&observer);
  state.subscriber = callback;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  const std::lock_guard lock(state.mutex);
  state.subscriber = nullptr;
  state.callbacks.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig*,
                                                       std::uint32_t) {
  return behaves("no_faults") ? CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() { std::abort(); }

CUptiResult cuptiEnableCallback(std::uint32_t on, CUpti_SubscriberHandle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::lock_guard lock(state.mutex);
  set_member(state.callbacks, {domain, id}, on != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream, std::uint8_t, std::uint32_t* id) {
  *id = 7;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  const auto offset = static_cast<std::int64_t>(clock()) - gpuwhy::monotonic_now();
  state.clock_lead = std::max(offset, static_cast<std::int64_t>(clock()) - gpuwhy::monotonic_now());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, std::size_t*,
                                      void* value) {
  if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER)
    state.trusts_buffers = *static_cast<std::uint8_t*>(value) != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard lock(state.mutex);
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state.mutex);
  state.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state.mutex);
  state.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

#if FAKE_CUPTI_VERSION >= 130000
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, std::uint8_t on) {
  const std::lock_guard lock(state.mutex);
  set_member(state.calls, id, on != 0 && !state.work_began);
  return CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  while (getpid() != state.pid) pause();
  const std::lock_guard lock(state.mutex);
  const std::uint64_t now = gpuwhy::monotonic_now();
  while (!state.buffers.empty() && (flags != 0 || state.buffers.front().complete_at <= now)) {
    const Buffer buffer = state.buffers.front();
    state.buffers.pop_front();
    state.complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* bytes, std::size_t used,
                                       CUpti_Activity** record) {
  auto* next = *record == nullptr ? bytes : reinterpret_cast<std::uint8_t*>(*record) + kRecordBytes;
  if (next >= bytes + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, std::uint32_t, std::size_t* dropped) {
  const std::lock_guard lock(state.mutex);
  *dropped = std::exchange(state.dropped, 0);
  return CUPTI_SUCCESS;
}

}  // extern "C"
