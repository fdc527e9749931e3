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

void record(const GpuFacts& gpu, RecordWriter& out) {
  using enum Fact;
  if (!gpu.answers() || !gpu.knows(uuid)) return;
  const auto value = [&](Fact fact) { return stored(gpu.number(fact)); };
  // The plain power reading is a mean over the last second, which blurs a short run.
  out.add(rec::GpuReading{{},
                          monotonic_now(),
                          out.text(gpu[uuid].text),
                          value(celsius),
                          value(gpu.knows(power_instant) ? power_instant : power),
                          value(sm_clock),
                          value(throttle_reasons),
                          value(memory_used),
                          value(compute_processes),
                          value(sm_active),
                          value(tensor_active),
                          value(dram_active),
                          value(fp32_active)});
}

std::vector<GpuFacts> read_gpus(Nvml& nvml) {
  using enum Fact;
  return nvml.read(nvml.all_gpus(),
                   {uuid, celsius, power, power_instant, sm_clock, throttle_reasons, memory_used,
                    compute_processes, sm_active, tensor_active, dram_active, fp32_active},
                   kSecond);
}

std::unique_ptr<Nvml> open_if_present() try {
  return std::make_unique<Nvml>();
} catch (const NvmlError&) {
  return nullptr;
}

}  // namespace

MachineWatch::MachineWatch(std::shared_ptr<LauncherPart> part, const TracingPlan& plan) {
  std::thread([part = std::move(part), running = running_, plan] {
    const auto nvml = open_if_present();
    CpuMeter cpu;
    for (int count = 0; *running; ++count) {
      while (*running && !plan.traces_at(monotonic_now()))
        std::this_thread::sleep_for(kEarlyPeriod);
      const auto gpus = nvml ? read_gpus(*nvml) : std::vector<GpuFacts>{};
      const auto load = cpu.read();
      part->write([&](RecordWriter& out) {
        for (const GpuFacts& gpu : gpus) record(gpu, out);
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
