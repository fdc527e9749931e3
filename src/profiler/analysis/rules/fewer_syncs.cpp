// The host waits for the GPU, and then the GPU for the host.
#include "profiler/analysis/rules/rule.hpp"

namespace gpuwhy::rules::fewer_syncs {
namespace {

constexpr Phrases kAdvice{
    "If the host does not need the result at once, use two buffers and wait for the previous "
    "step's.",
    "Keep results on the GPU, and call .item(), .cpu(), print or synchronize only every so many "
    "steps.",
    "Call block_until_ready, float() or np.asarray only every so many steps.",
    "Call .numpy() only every so many steps, or raise steps_per_execution.",
    "Call .get(), float() or synchronize only every so many steps."};

// The host could not go on before the kernel is done with that memory.
bool host_touches_results(const Evidence& seen) {
  return std::ranges::any_of(seen.report.copies, [&](const CopyRow& row) {
    return row.host_memory == HostMemory::managed && row.kind == ActivityKind::to_host &&
           static_cast<double>(row.count) * seen.report.per_step() >= 1;
  });
}

// Without waits, loading the next batch also hides under the GPU's work.
bool applies(const Evidence& seen) {
  return (seen.costs(Cause::sync) || seen.costs(Cause::input)) && !host_touches_results(seen);
}

Change change(const Evidence& /*seen*/) {
  return {{.without_waits = true}, {under_load({.without_waits = true})}};
}

Advice advise(const Evidence& seen) {
  return {"Stop waiting for the GPU", seen.phrase(kAdvice), false,
          seen.longest_call([](const Action&, const ActionNeeds& needs) {
            return needs.blocking == Blocking::wait || needs.blocking == Blocking::transfer;
          })};
}

const RegisteredRule kRule({"fewer-syncs", Cause::sync, applies, change, advise});

}  // namespace
}  // namespace gpuwhy::rules::fewer_syncs
