#include "profiler/recorder/cupti/activity_decoder.hpp"

namespace gpuwhy::recorder {
namespace {

// A quicker call that succeeded and does nothing we model counts as part of the host's work.
constexpr Nanos kNotableCall = 200 * kMicrosecond;
// Queries this close together are one spinning wait.
constexpr Nanos kPollGap = 20 * kMicrosecond;

template <class CuptiRecord>
const CuptiRecord& as(const CUpti_Activity& record) {
  return reinterpret_cast<const CuptiRecord&>(record);
}

rec::Field field(std::uint64_t value) { return static_cast<rec::Field>(value); }

Nanos clock_lead() {
  static const Nanos kLead = wall_clock_offset();
  return kLead;
}

Nanos time_of(std::uint64_t stamp) { return field(stamp) - clock_lead(); }

rec::HostMemory host_memory(std::uint8_t kind) {
  if (kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE) return rec::HostMemory::pageable;
  if (kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED) return rec::HostMemory::pinned;
  return rec::HostMemory::unknown;
}

}  // namespace

std::uint64_t cupti_now() { return monotonic_now() + clock_lead(); }

template <class CuptiRecord>
void ActivityDecoder::add_activity(const CuptiRecord& reported, rec::GpuActivity activity,
                                   const char* name) {
  if (reported.start == 0 || reported.end < reported.start) {
    ++untimed_[out_.text(name)];
    return;
  }
  activity.start = time_of(reported.start);
  activity.duration = field(reported.end - reported.start);
  activity.correlation = reported.correlationId;
  activity.device = reported.deviceId;
  activity.stream = reported.streamId;
  ++activities_;
  last_work_ = std::max(last_work_, time_of(reported.end));
  // CUPTI keeps one copy of each name.
  if (!windows_.captures(activity, reinterpret_cast<std::uintptr_t>(name), out_)) return;
  activity.name = out_.text(name);
  out_.add(activity);
  if (activity.kind == rec::ActivityKind::kernel)
    kernels_.push_back({activity.name, reported.correlationId, activity.duration});
}

template <class Copy>
void ActivityDecoder::add_copy(const Copy& copy) {
  rec::GpuActivity activity{.kind = rec::ActivityKind::on_device, .size = field(copy.bytes)};
  switch (copy.copyKind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      activity.kind = rec::ActivityKind::to_device;
      activity.host_memory = host_memory(copy.srcKind);
      break;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      activity.kind = rec::ActivityKind::to_host;
      activity.host_memory = host_memory(copy.dstKind);
      break;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      activity.kind = rec::ActivityKind::between_devices;
      break;
    default:
      break;
  }
  add_activity(copy, activity);
}

void ActivityDecoder::add_migration(const CUpti_ActivityUnifiedMemoryCounter3& counter) {
  const bool is_upload =
      counter.counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
  // No call launches it, and it is on no stream.
  const struct {
    std::uint64_t start, end;
    std::uint32_t deviceId, streamId = 0, correlationId = 0;
  } reported{counter.start, counter.end, is_upload ? counter.dstId : counter.srcId};
  add_activity(reported,
               {.kind = is_upload ? rec::ActivityKind::to_device : rec::ActivityKind::to_host,
                .size = field(counter.value),
                .host_memory = rec::HostMemory::managed});
}

void ActivityDecoder::add_call(const CUpti_ActivityAPI& call, const ApiFunction& function) {
  const auto thread = static_cast<pid_t>(call.threadId);
  if (!function.traced || thread == own_thread_ || call.start == 0 || call.end < call.start) return;
  last_call_ = std::max(last_call_, time_of(call.end));
  const Nanos duration = field(call.end - call.start);
  if (function.kind == CallKind::other && call.returnValue == 0 && duration < kNotableCall) return;
  if (issues_work(function.kind) && std::ranges::find(launchers_, thread) == launchers_.end()) {
    launchers_.push_back(thread);
  }
  rec::Call record{{}, time_of(call.start), call.correlationId, duration, thread,
                   0,  call.returnValue};
  if (!windows_.captures(record.start, time_of(call.end), out_) &&
      !keeps_uncaptured(function, record))
    return;
  record.name = out_.text(function.name);
  if (function.kind != CallKind::query || record.result != kNotReady) {
    out_.add(record);
  } else if (poll_ && poll_->thread == thread &&
             record.start - (poll_->start + poll_->duration) < kPollGap) {
    poll_->duration = time_of(call.end) - poll_->start;
  } else {
    end_poll();
    poll_ = record;
  }
}

bool ActivityDecoder::keeps_uncaptured(const ApiFunction& function, rec::Call& call) {
  if (!is_failure(call.result))
    return function.kind == CallKind::allocate && windows_.keeps_allocation_event();
  call.name = out_.text(function.name);
  return windows_.keeps_failure(call, out_);
}

void ActivityDecoder::end_poll() {
  if (poll_) out_.add(*poll_);
  poll_.reset();
}

void ActivityDecoder::add_memory(const CUpti_ActivityMemory4& memory) {
  if (memory.memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_DEVICE &&
      memory.memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_ARRAY &&
      memory.memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_MANAGED) {
    return;
  }
  const bool freed = memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  windows_.add(rec::Memory{{},
                           time_of(memory.timestamp),
                           memory.correlationId,
                           field(memory.address),
                           memory.deviceId,
                           freed ? -field(memory.bytes) : field(memory.bytes)},
               out_);
}

void ActivityDecoder::decode(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = as<CUpti_ActivityKernel10>(record);
      add_activity(kernel,
                   {.kind = rec::ActivityKind::kernel,
                    .size = rec::Field{kernel.gridX} * kernel.gridY * kernel.gridZ},
                   kernel.name != nullptr ? kernel.name : "");
      break;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      add_copy(as<CUpti_ActivityMemcpy6>(record));
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      add_copy(as<CUpti_ActivityMemcpyPtoP4>(record));
      break;
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& set = as<CUpti_ActivityMemset4>(record);
      add_activity(set, {.kind = rec::ActivityKind::set, .size = field(set.bytes)});
      break;
    }
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      add_migration(as<CUpti_ActivityUnifiedMemoryCounter3>(record));
      break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: {
      const auto& call = as<CUpti_ActivityAPI>(record);
      add_call(call, (record.kind == CUPTI_ACTIVITY_KIND_RUNTIME ? runtime_ : driver_)[call.cbid]);
      break;
    }
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      add_memory(as<CUpti_ActivityMemory4>(record));
      break;
    default:
      break;
  }
}

void ActivityDecoder::finish() {
  end_poll();
  for (const auto& [name, count] : untimed_) out_.add(rec::Loss{{}, monotonic_now(), count, name});
}

}  // namespace gpuwhy::recorder
