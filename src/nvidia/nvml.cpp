#include "nvidia/nvml.hpp"

// The newer forms of the deprecated calls are missing from most installed drivers.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <nvml.h>

#include <array>
#include <cmath>

#include "base/library.hpp"

// False if this driver lacks the function, or the call fails.
#define NVML_CALL(name, ...)                                             \
  [&] {                                                                  \
    const auto function = GPUWHY_SYMBOL(library_, name);                 \
    return function != nullptr && function(__VA_ARGS__) == NVML_SUCCESS; \
  }()

namespace gpuwhy {
namespace {

class LoadedNvml : public Nvml {
 public:
  explicit LoadedNvml(void* library) : library_(library) {}

  bool start() {
    unsigned count = 0;
    if (!NVML_CALL(nvmlInitWithFlags, 0) || !NVML_CALL(nvmlDeviceGetCount_v2, &count)) return false;
    for (unsigned index = 0; index < count; ++index) {
      Card card;
      std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE> uuid{};
      if (!NVML_CALL(nvmlDeviceGetHandleByIndex_v2, index, &card.handle) ||
          !NVML_CALL(nvmlDeviceGetUUID, card.handle, uuid.data(), uuid.size())) {
        continue;
      }
      card.uuid = uuid.data();
      nvmlGpmSupport_t support{.version = NVML_GPM_SUPPORT_VERSION};
      card.has_gpm = NVML_CALL(nvmlGpmQueryDeviceSupport, card.handle, &support) &&
                     support.isSupportedDevice != 0 && NVML_CALL(nvmlGpmSampleAlloc, &card.older) &&
                     NVML_CALL(nvmlGpmSampleAlloc, &card.newer);
      cards_.push_back(card);
    }
    return true;
  }

  std::vector<GpuState> read() override {
    std::vector<GpuState> states;
    for (Card& card : cards_) {
      GpuState& state = states.emplace_back(read_sensors(card));
      state.compute_processes = count_processes(card);
      if (card.has_gpm) read_activity(card, state);
    }
    return states;
  }

 private:
  struct Card {
    nvmlDevice_t handle = nullptr;
    std::string uuid;
    bool has_gpm = false;
    bool has_older = false;
    nvmlGpmSample_t older = nullptr;
    nvmlGpmSample_t newer = nullptr;
  };

  GpuState read_sensors(const Card& card) const {
    GpuState state{.uuid = card.uuid};
    unsigned value = 0;
    if (NVML_CALL(nvmlDeviceGetTemperature, card.handle, NVML_TEMPERATURE_GPU, &value)) {
      state.celsius = value;
    }
    // The plain power reading is a mean over the last second, which blurs a short run.
    nvmlFieldValue_t power{.fieldId = NVML_FI_DEV_POWER_INSTANT};
    if (NVML_CALL(nvmlDeviceGetFieldValues, card.handle, 1, &power) &&
        power.nvmlReturn == NVML_SUCCESS) {
      state.milliwatts = power.value.uiVal;
    } else if (NVML_CALL(nvmlDeviceGetPowerUsage, card.handle, &value)) {
      state.milliwatts = value;
    }
    if (NVML_CALL(nvmlDeviceGetClockInfo, card.handle, NVML_CLOCK_SM, &value)) {
      state.clock_mhz = value;
    }
    unsigned long long reasons = 0;
    if (NVML_CALL(nvmlDeviceGetCurrentClocksEventReasons, card.handle, &reasons) ||
        NVML_CALL(nvmlDeviceGetCurrentClocksThrottleReasons, card.handle, &reasons)) {
      state.throttle_reasons = reasons;
    }
    nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
    if (NVML_CALL(nvmlDeviceGetMemoryInfo_v2, card.handle, &memory))
      state.memory_used = memory.used;
    return state;
  }

  // Asked with no room for the list, whose layout differs between drivers; only the count is used.
  std::optional<std::int64_t> count_processes(const Card& card) const {
    const auto list = GPUWHY_SYMBOL(library_, nvmlDeviceGetComputeRunningProcesses_v3);
    if (list == nullptr) return std::nullopt;
    unsigned count = 0;
    const nvmlReturn_t result = list(card.handle, &count, nullptr);
    if (result != NVML_SUCCESS && result != NVML_ERROR_INSUFFICIENT_SIZE) return std::nullopt;
    return count;
  }

  void read_activity(Card& card, GpuState& state) const {
    if (!NVML_CALL(nvmlGpmSampleGet, card.handle, card.newer)) return;
    const std::array wanted{std::pair{NVML_GPM_METRIC_SM_UTIL, &state.sm_active},
                            std::pair{NVML_GPM_METRIC_ANY_TENSOR_UTIL, &state.tensor_active},
                            std::pair{NVML_GPM_METRIC_DRAM_BW_UTIL, &state.dram_active},
                            std::pair{NVML_GPM_METRIC_FP32_UTIL, &state.fp32_active}};
    const auto query = std::make_unique<nvmlGpmMetricsGet_t>();
    query->version = NVML_GPM_METRICS_GET_VERSION;
    query->numMetrics = wanted.size();
    query->sample1 = card.older;
    query->sample2 = card.newer;
    for (std::size_t i = 0; i < wanted.size(); ++i) query->metrics[i].metricId = wanted[i].first;
    if (card.has_older && NVML_CALL(nvmlGpmMetricsGet, query.get())) {
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        const auto& metric = query->metrics[i];
        if (metric.nvmlReturn == NVML_SUCCESS && metric.value >= 0 && metric.value <= 110) {
          *wanted[i].second = std::lround(metric.value);
        }
      }
    }
    std::swap(card.older, card.newer);
    card.has_older = true;
  }

  void* library_;
  std::vector<Card> cards_;
};

}  // namespace

std::unique_ptr<Nvml> Nvml::open() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  auto nvml = std::make_unique<LoadedNvml>(library);
  if (!nvml->start()) return nullptr;
  return nvml;
}

}  // namespace gpuwhy
