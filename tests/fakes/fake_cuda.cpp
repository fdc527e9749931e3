// A fake libcuda.so.1 with one 16 GiB GPU and one stream.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "base/time.hpp"
#include "fake_gpu.hpp"

namespace {

constexpr std::size_t kMemory = 16ULL << 30;
constexpr std::uint64_t kPages = 64 << 10;  // that a fault moves

std::atomic<const FakeObserver*> observer = nullptr;
std::atomic<std::uint32_t> stream_in_use = 7;
std::atomic<bool> faulted = false;
bool initialised = false;
std::mutex mutex;
std::uint32_t last_correlation = 0;
std::atomic<std::uint64_t> busy_until = 0;
std::atomic<std::size_t> allocated = 0;

std::uint64_t now() { return gpuwhy::monotonic_now(); }

void sleep_until(std::uint64_t time) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(static_cast<std::int64_t>(time - now())));
}

template <class Record>
void emit(const Record& record, std::uint64_t complete_at = 0) {
  if (const FakeObserver* told = observer) told->recorded(&record, sizeof record, complete_at);
}

void announce(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (const FakeObserver* told = observer) told->called(domain, id, data);
}

// One runtime call, reported when it goes out of scope.
struct Call {
  explicit Call(CUpti_CallbackId id) {
    record.cbid = id;
    {
      const std::lock_guard lock(mutex);
      data.correlationId = record.correlationId = ++last_correlation;
    }
    data.context = reinterpret_cast<CUcontext>(&mutex);
    announce(CUPTI_CB_DOMAIN_RUNTIME_API, id, data);
    record.start = now();
  }
  ~Call() {
    record.end = now();
    record.threadId = gettid();
    emit(record);
    data.callbackSite = CUPTI_API_EXIT;
    data.functionReturnValue = &record.returnValue;
    announce(CUPTI_CB_DOMAIN_RUNTIME_API, record.cbid, data);
  }

  template <class Work>
  void enqueue(Work& work, std::uint64_t duration) const {
    {
      const std::lock_guard lock(mutex);
      work.start = std::max(busy_until + 500, now() + 4000);
      work.end = busy_until = work.start + duration;
    }
    work.correlationId = record.correlationId;
    work.streamId = stream_in_use;
    emit(work, work.end);
  }

  CUpti_ActivityAPI record{.kind = CUPTI_ACTIVITY_KIND_RUNTIME};
  std::uint64_t subscribers_own = 0;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER, .correlationData = &subscribers_own};
};

CUpti_ActivityKernel10 kernel_named(const char* name) {
  static auto& names = *new std::set<std::string>;
  CUpti_ActivityKernel10 kernel{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  kernel.gridX = 1000;
  kernel.gridY = kernel.gridZ = 1;
  const std::lock_guard lock(mutex);
  kernel.name = names.emplace(name).first->c_str();
  return kernel;
}

void migrate(bool to_device, std::uint64_t bytes, std::uint64_t start, std::uint64_t end) {
  emit(CUpti_ActivityUnifiedMemoryCounter3{
      CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
      to_device ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
                : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
      bytes, start, end});
}

// A kernel's or a graph's name is also its handle.
template <class Handle>
Handle handle_of(const char* name) {
  return reinterpret_cast<Handle>(const_cast<char*>(name));
}

[[gnu::constructor]] void look_the_driver_up() {
  fakeCallTable = {cuLaunchKernel, cuGraphLaunch, cuMemcpyHtoDAsync_v2, cuCtxSynchronize,
                   cuMemAlloc_v2};
}

// The recorder may be replacing it.
template <class Function>
Function stored(Function& slot) {
  return std::atomic_ref(slot).load();
}

}  // namespace

extern "C" {

// Its shape must arrive whole through a wrapper.
CUresult cuLaunchKernel(CUfunction, unsigned a, unsigned b, unsigned c, unsigned d, unsigned e,
                        unsigned f, unsigned shared, CUstream, void** arguments, void** extra) {
  if (std::array{a, b, c, d, e, f, shared} != std::array{1U, 2U, 3U, 4U, 5U, 6U, 7U} ||
      arguments != nullptr || extra != nullptr)
    std::abort();
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec, CUstream) { return CUDA_SUCCESS; }

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr, const void* pageable, std::size_t, CUstream) {
  if (pageable != nullptr) sleep_until(*static_cast<const std::uint64_t*>(pageable));
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  sleep_until(busy_until);
  return faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t bytes) {
  if (allocated + bytes > kMemory) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = allocated += bytes;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char**, CUfunction) { return CUDA_ERROR_INVALID_HANDLE; }

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
  *name = reinterpret_cast<const char*>(kernel);
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*flags*/) {
  if (initialised) return CUDA_SUCCESS;
  // The real driver keeps /dev/nvidia-uvm open from here on.
  if (const char* device = getenv("FAKE_DEVICE_NODE")) fopen(device, "r");
  const char* path = getenv("CUDA_INJECTION64_PATH");
  if (void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr) {
    reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  }
  initialised = true;
  announce(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, {});
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  const char* chosen = getenv("FAKE_DRIVER_VERSION");
  *version = chosen != nullptr ? std::stoi(chosen) : 13000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  const char* chosen = getenv("FAKE_CARD");
  std::strncpy(name, chosen != nullptr ? chosen : "Tesla T4", size);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice /*device*/) {
  std::memset(uuid, 0xab, sizeof *uuid);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(std::size_t* bytes, CUdevice /*device*/) {
  *bytes = kMemory;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT       ? 40
           : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 7
           : attribute == CU_DEVICE_ATTRIBUTE_CLOCK_RATE               ? 1'590'000
           : attribute == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE        ? 5'001'000
           : attribute == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH  ? 256
                                                                       : 5;
  return CUDA_SUCCESS;
}

void fakeObserve(const FakeObserver* listener) { observer = listener; }
int fakeIsObserved() { return observer != nullptr ? 1 : 0; }
void fakeUseStream(int id) { stream_in_use = id; }
void fakeLaunchGraph() {
  const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000);
  stored(fakeCallTable.launch_graph)(handle_of<CUgraphExec>("a graph"), nullptr);
  for (int node = 0; node < 8; ++node) {
    auto kernel = kernel_named("node");
    call.enqueue(kernel, 0);
  }
}

void fakeLaunchNodes(int count, const char* const* names, const int* microseconds) {
  const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000);
  stored(fakeCallTable.launch_graph)(handle_of<CUgraphExec>("nodes"), nullptr);
  for (int node = 0; node < count; ++node) {
    auto kernel = kernel_named(names[node]);
    call.enqueue(kernel, 1000ULL * microseconds[node]);
  }
}

void fakeLoadModule(int milliseconds) {
  for (const auto end = now() + milliseconds * gpuwhy::kMillisecond; now() < end;) {
  }
}

void fakeLaunch(const char* name, int microseconds) {
  auto kernel = kernel_named(name);
  const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);
  stored(fakeCallTable.launch)(handle_of<CUfunction>(kernel.name), 1, 2, 3, 4, 5, 6, 7, nullptr,
                               nullptr, nullptr);
  call.enqueue(kernel, 1000ULL * microseconds);
}

void fakeMallocManaged() { const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaMallocManaged_v6000); }

void fakeLaunchWithFaults(int microseconds, std::size_t bytes) {
  constexpr std::uint64_t kHandling = 40'000, kTransfer = 10'000;
  auto kernel = kernel_named("touch");
  const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);
  const std::uint64_t faults = bytes / kPages;
  call.enqueue(kernel, 1000ULL * microseconds + faults * (kHandling + kTransfer));
  for (std::uint64_t fault = 0; fault < faults; ++fault) {
    const std::uint64_t start = kernel.start + kHandling + fault * (kHandling + kTransfer);
    migrate(true, kPages, start, start + kTransfer);
  }
}

void fakeTouchManaged(int microseconds, std::size_t bytes) {
  const std::uint64_t start = now();
  const std::uint64_t each = 1000ULL * microseconds / (bytes / kPages);
  for (std::uint64_t fault = 0; fault < bytes / kPages; ++fault)
    migrate(false, kPages, start + fault * each, start + fault * each + each / 4);
  sleep_until(start + 1000ULL * microseconds);
}

void fakePrefetch(std::size_t bytes) {
  const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaMemPrefetchAsync_v8000);
  const std::uint64_t end = now() + bytes / 12;
  migrate(true, bytes, now(), end);
  sleep_until(end);
}

void fakeLaunchFor(int milliseconds) {
  for (const auto end = now() + milliseconds * gpuwhy::kMillisecond; now() < end;)
    fakeLaunch("tiny", 0);
}

void fakeLaunchFaulty(const char* name) {
  const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);
  emit(kernel_named(name));
  faulted = true;
}

void fakeUpload(std::size_t bytes, int pinned) {
  const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020);
  CUpti_ActivityMemcpy6 copy{.kind = CUPTI_ACTIVITY_KIND_MEMCPY};
  copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  copy.srcKind =
      pinned != 0 ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  copy.bytes = bytes;
  const int bytes_per_nanosecond = pinned != 0 ? 12 : 3;
  call.enqueue(copy, bytes / bytes_per_nanosecond);
  const std::uint64_t end = copy.end;
  stored(fakeCallTable.upload)(0, pinned == 0 ? &end : nullptr, bytes, nullptr);
}

void fakeSynchronize() {
  Call call(CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020);
  call.record.returnValue = stored(fakeCallTable.synchronize)();
}

void fakeProfilerStart() { const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000); }
void fakeProfilerStop() { const Call call(CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000); }

int fakeMalloc(std::size_t bytes) {
  Call call(CUPTI_RUNTIME_TRACE_CBID_cudaMalloc_v3020);
  CUdeviceptr address = 0;
  call.record.returnValue = stored(fakeCallTable.allocate)(&address, bytes);
  if (call.record.returnValue != 0) return CUDA_ERROR_OUT_OF_MEMORY;
  emit(CUpti_ActivityMemory4{
      CUPTI_ACTIVITY_KIND_MEMORY2, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
      CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, call.record.correlationId, address, bytes, now()});
  return CUDA_SUCCESS;
}

int fakeSetDevice(int ordinal) {
  Call call(CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020);
  const CUresult result = ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  call.record.returnValue = result;
  return result;
}

}  // extern "C"
