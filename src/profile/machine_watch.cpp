#include "profile/machine_watch.hpp"

#include <cmath>
#include <thread>

#include "nvidia/nvml.hpp"
#include "profile/cpu_meter.hpp"

namespace gpuwhy {
namespace {

constexpr std::chrono::milliseconds kEarlyPeriod{120};
constexpr std::chrono::milliseconds kLatePeriod{250};
constexpr int kEarlyReadings = 500;

rec::Field stored(std::optional<std::int64_t> reading) { return reading ? *reading + 1 : 0; }

void record(const GpuState& gpu, RecordWriter& out) {
  out.add(rec::GpuReading{{},
                          monotonic_now(),
                          out.text(gpu.uuid),
                          stored(gpu.celsius),
                          stored(gpu.milliwatts),
                          stored(gpu.clock_mhz),
                          stored(gpu.throttle_reasons),
                          stored(gpu.memory_used),
                          stored(gpu.compute_processes),
                          stored(gpu.sm_active),
                          stored(gpu.tensor_active),
                          stored(gpu.dram_active),
                          stored(gpu.fp32_active)});
}

}  // namespace

MachineWatch::MachineWatch(std::shared_ptr<LauncherPart> part, const TracingPlan& plan) {
  std::thread([part = std::move(part), running = running_, plan] {
    const auto nvml = Nvml::open();
    CpuMeter cpu;
    for (int count = 0; *running; ++count) {
      while (*running && !plan.traces_at(monotonic_now()))
        std::this_thread::sleep_for(kEarlyPeriod);
      const auto gpus = nvml ? nvml->read() : std::vector<GpuState>{};
      const auto load = cpu.read();
      part->write([&](RecordWriter& out) {
        for (const GpuState& gpu : gpus) record(gpu, out);
        if (load) {
          out.add(rec::CpuReading{
              {}, monotonic_now(), std::lround(100 * load->cores), std::lround(100 * load->idle)});
        }
      });
      std::this_thread::sleep_for(count < kEarlyReadings ? kEarlyPeriod : kLatePeriod);
    }
  }).detach();
}

}  // namespace gpuwhy
