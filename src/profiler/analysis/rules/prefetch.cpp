// Kernels stand still while page faults bring managed memory over, a few pages at a time.
#include <fmt/format.h>

#include "base/text.hpp"
#include "profiler/analysis/rules/kernel_changes.hpp"
#include "profiler/analysis/simulate/other_gpus.hpp"

namespace gpuwhy::rules::prefetch {
namespace {

KernelFactors factors(const Evidence& seen) {
  const Trace& trace = seen.graph.trace;
  std::vector<const GpuActivity*> faults;
  std::vector<double> bytes_before{0};
  for (const GpuActivity& copy : trace.activities) {
    if (!copy.is_page_fault() || copy.kind != ActivityKind::to_device) continue;
    faults.push_back(&copy);
    bytes_before.push_back(bytes_before.back() + static_cast<double>(copy.size));
  }
  if (faults.empty()) return KernelFactors(seen);
  const double rate = pinned_rate(trace);
  return {
      seen, [&](const GpuActivity& kernel) {
        const auto first = std::ranges::lower_bound(faults, kernel.start, {}, &GpuActivity::start);
        const auto last = std::ranges::lower_bound(faults, kernel.end, {}, &GpuActivity::start);
        if (first == last) return 1.0;
        // The gaps between migrations are the handling of the faults.
        const auto stalled = static_cast<double>(kernel.overlap({(*first)->start, last[-1]->end}));
        const double bytes =
            bytes_before[last - faults.begin()] - bytes_before[first - faults.begin()];
        return 1 - share(stalled - bytes / rate, static_cast<double>(kernel.duration()));
      }};
}

Advice advise(const Evidence& seen) {
  const auto row = std::ranges::find_if(seen.report.copies, [](const CopyRow& one) {
    return one.host_memory == HostMemory::managed && one.kind == ActivityKind::to_device;
  });
  const double bytes = row != seen.report.copies.end() ? row->bytes * seen.report.per_step() : 0;
  return {fmt::format("Prefetch the managed memory ({}{} migrates on page faults)",
                      format_bytes(bytes), seen.report.window.steps ? " a step" : ""),
          "Call cudaMemPrefetchAsync before the kernel, and back before the host touches it.",
          true};
}

const RegisteredRule kRule({"prefetch", Cause::gpu, changes_kernels<factors>,
                            change_of_kernels<factors>, advise});

}  // namespace
}  // namespace gpuwhy::rules::prefetch
