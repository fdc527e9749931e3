// Memory-bound kernels follow each other, each writing what the next one reads. Fused, a chain
// takes about as long as its longest kernel, plus the further inputs and outputs of the others.
#include "base/strings.hpp"
#include "profiler/analysis/rules/kernel_changes.hpp"

namespace gpuwhy::rules::fused_kernels {
namespace {

constexpr Phrases kAdvice{"", "Wrap the model in torch.compile.",
                          "Put the whole step under jax.jit.",
                          "Put the step under tf.function(jit_compile=True).",
                          "Join them with cupy.fuse or an ElementwiseKernel."};

bool is_fusable(std::string_view name) {
  return contains_any(name, {"at::native", "softmax", "bn_fw", "bn_bw", "batchnorm", "cupy_",
                             "eigenmetakernel", "_fusion", "wrapped_"}) &&
         !contains_any(
             name, {"triton_", "index", "scatter", "gather", "embedding", "sort", "topk", "gemv"});
}

class Chain {
 public:
  explicit Chain(KernelFactors& factors) : factors_(factors) {}

  void add(const GpuActivity& kernel) { kernels_.push_back(&kernel); }
  const GpuActivity* last() const { return kernels_.empty() ? nullptr : kernels_.back(); }

  void end() {
    constexpr double kKeptOfOthers = 0.25;
    double sum = 0;
    double longest = 0;
    for (const GpuActivity* kernel : kernels_) {
      sum += static_cast<double>(kernel->duration());
      longest = std::max(longest, static_cast<double>(kernel->duration()));
    }
    for (const GpuActivity* kernel : kernels_)
      factors_.set(*kernel, sum > 0 ? (longest + kKeptOfOthers * (sum - longest)) / sum : 1);
    kernels_.clear();
  }

 private:
  KernelFactors& factors_;
  std::vector<const GpuActivity*> kernels_;
};

// XLA has already fused what one call launches.
bool are_of_one_call(const Evidence& seen, const GpuActivity& a, const GpuActivity& b) {
  const auto frame_of = [&](const GpuActivity& kernel) {
    const Index scope = seen.scopes.label_of(kernel).scope;
    return scope != kNone ? seen.graph.trace.scopes[scope].frame : kNone;
  };
  return frame_of(a) == frame_of(b);
}

// Nothing can be fused across a wait.
std::vector<Index> waits_before_each_action(const Schedule& schedule) {
  std::vector<Index> waits{0};
  for (const Action& action : schedule.actions)
    waits.push_back(waits.back() + (is_wait(action.kind) ? 1 : 0));
  return waits;
}

KernelFactors factors(const Evidence& seen) {
  const Trace& trace = seen.graph.trace;
  KernelFactors changed(seen);
  if (trace.framework == Framework::cuda) return changed;
  const NameTest fusable(trace, is_fusable);
  const NameTest is_xlas(trace, [](std::string_view name) {
    return contains_any(name, {"_fusion", "wrapped_"});
  });
  const std::vector<Index> waits = waits_before_each_action(seen.graph.schedule);
  const auto waits_before = [&](const GpuActivity& kernel) {
    return waits[seen.graph.schedule.action_of_activity[&kernel - trace.activities.data()]];
  };
  std::map<Index, Chain> chains;  // by stream
  for (const GpuActivity& kernel : trace.activities) {
    const KernelKind kind = seen.graph.kernel_kinds.of(kernel);
    if (kernel.kind == ActivityKind::set || kind == KernelKind::layout) continue;
    Chain& chain = chains.try_emplace(kernel.stream, changed).first->second;
    const bool joins = !is_gemm(kind) && fusable(kernel) && !seen.in_optimiser(kernel);
    const GpuActivity* last = chain.last();
    if (!joins || (last != nullptr &&
                   (seen.scopes.facts_of(*last).pass != seen.scopes.facts_of(kernel).pass ||
                    waits_before(*last) != waits_before(kernel) ||
                    (is_xlas(kernel) && are_of_one_call(seen, *last, kernel)))))
      chain.end();
    if (joins) chain.add(kernel);
  }
  for (auto& [stream, chain] : chains) chain.end();
  return changed;
}

Advice advise(const Evidence& seen) {
  return {"Fuse the chains of memory-bound kernels (" + quote_share(seen.once<factors>()) + ")",
          seen.phrase(kAdvice)};
}

const RegisteredRule kRule({"compile", Cause::gpu, changes_kernels<factors>,
                            change_of_kernels<factors>, advise});

}  // namespace
}  // namespace gpuwhy::rules::fused_kernels
