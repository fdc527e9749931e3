// A stand-in libnvidia-ml.so.1 for the fake driver's GPU. Like a Turing card, it has no GPM, and
// like an older driver it lacks the newer calls.
//
// FAKE_NVML=hot|shared|hangs puts it in that state.
#include <nvml.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

bool is(std::string_view state) {
  const char* chosen = getenv("FAKE_NVML");
  return chosen != nullptr && chosen == state;
}

}  // namespace

extern "C" {

nvmlReturn_t nvmlInitWithFlags(unsigned) { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned, nvmlDevice_t*) { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t, char* uuid, unsigned size) {
  std::strncpy(uuid, "GPU-abababab-abab-abab-abab-abababababab", size);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t, nvmlTemperatureSensors_t, unsigned* celsius) {
  while (is("hangs")) pause();
  *celsius = is("hot") ? 91 : 50;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t, unsigned* milliwatts) {
  *milliwatts = 60'000;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t, nvmlClockType_t, unsigned* megahertz) {
  *megahertz = is("hot") ? 900 : 1590;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t, unsigned long long* reasons) {
  *reasons = is("hot") ? nvmlClocksEventReasonSwThermalSlowdown : 0;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t, unsigned* count,
                                                     nvmlProcessInfo_t*) {
  *count = is("shared") ? 2 : 1;
  return NVML_ERROR_INSUFFICIENT_SIZE;
}

}  // extern "C"
