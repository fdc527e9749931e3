#include "profiler/recorder/driver_facts.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include <array>

#include "base/library.hpp"

#include "gpu/specs/uuid_text.hpp"

namespace gpuwhy::recorder {
namespace {

struct Driver {
  void* handle;
#define GPUWHY_DRIVER(name) decltype(&::name) name = GPUWHY_SYMBOL(handle, name)
  GPUWHY_DRIVER(cuDriverGetVersion);
  GPUWHY_DRIVER(cuDeviceGetCount);
  GPUWHY_DRIVER(cuDeviceGetName);
  GPUWHY_DRIVER(cuDeviceGetUuid_v2);
  GPUWHY_DRIVER(cuDeviceGetAttribute);
  GPUWHY_DRIVER(cuDeviceTotalMem_v2);
  GPUWHY_DRIVER(cuCtxGetDevice);
  // Null in old drivers.
  GPUWHY_DRIVER(cuGetProcAddress_v2);
  GPUWHY_DRIVER(cuFuncGetName);
  GPUWHY_DRIVER(cuKernelGetName);
#undef GPUWHY_DRIVER
};

const Driver* driver() {
  static const Driver functions{dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD)};
  // The newest of them, from CUDA 11.4.
  return functions.cuDeviceGetUuid_v2 != nullptr ? &functions : nullptr;
}

std::string uuid_of(CUdevice device) {
  CUuuid uuid{};
  if (driver()->cuDeviceGetUuid_v2(&uuid, device) != CUDA_SUCCESS) return {};
  return uuid_text(uuid.bytes);
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  driver()->cuDeviceGetAttribute(&value, attribute, device);
  return value;
}

}  // namespace

int driver_version() {
  int version = 0;
  if (driver() != nullptr) driver()->cuDriverGetVersion(&version);
  return version;
}

std::vector<void*> forms_of(const std::string& name) {
  if (driver() == nullptr) return {};
  std::vector<void*> forms;
  for (const char* suffix : {"", "_ptsz", "_ptds", "_v2", "_v2_ptsz", "_v2_ptds"})
    forms.push_back(dlsym(driver()->handle, (name + suffix).c_str()));
  // A later version's form may take other arguments.
  for (const int version : {12000, 13000}) {
    for (const auto stream :
         {CU_GET_PROC_ADDRESS_LEGACY_STREAM, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM}) {
      if (driver()->cuGetProcAddress_v2 == nullptr || version > driver_version()) continue;
      CUdriverProcAddressQueryResult found{};
      driver()->cuGetProcAddress_v2(name.c_str(), &forms.emplace_back(), version, stream, &found);
    }
  }
  std::erase(forms, nullptr);
  return forms;
}

int current_device() {
  static const bool kHasSeveral = [] {
    int count = 0;
    return driver()->cuDeviceGetCount(&count) == CUDA_SUCCESS && count > 1;
  }();
  CUdevice device = 0;
  if (kHasSeveral) driver()->cuCtxGetDevice(&device);
  return device;
}

// A launch takes either kind of handle.
std::string kernel_name(Address handle) {
  if (driver()->cuKernelGetName == nullptr) return {};
  const char* name = nullptr;
  const bool is_found =
      driver()->cuFuncGetName(&name, reinterpret_cast<CUfunction>(handle)) == CUDA_SUCCESS ||
      driver()->cuKernelGetName(&name, reinterpret_cast<CUkernel>(handle)) == CUDA_SUCCESS;
  return is_found && name != nullptr ? name : "";
}

bool record_devices(Journal& journal) {
  int count = 0;
  if (driver() == nullptr || driver()->cuDeviceGetCount(&count) != CUDA_SUCCESS) return false;
  for (CUdevice device = 0; device < count; ++device) {
    std::array<char, 256> name{};
    driver()->cuDeviceGetName(name.data(), name.size() - 1, device);
    std::size_t memory = 0;
    driver()->cuDeviceTotalMem_v2(&memory, device);
    const std::string uuid = uuid_of(device);
    rec::Device facts{
        .ordinal = device,
        .multiprocessors = attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .memory_bytes = static_cast<rec::Field>(memory),
        .compute_major = attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .compute_minor = attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .clock_khz = attribute_of(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
        .memory_khz = attribute_of(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
        .bus_bits = attribute_of(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)};
    journal.write([&](RecordWriter& out) {
      facts.name = out.text(name.data());
      facts.uuid = out.text(uuid);
      out.add(facts);
    });
  }
  return true;
}

}  // namespace gpuwhy::recorder
