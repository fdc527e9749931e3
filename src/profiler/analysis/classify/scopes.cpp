#include "profiler/analysis/classify/scopes.hpp"

#include "base/strings.hpp"
#include "profiler/analysis/classify/label_sites.hpp"

namespace gpuwhy {
namespace {

class ScopeReader {
 public:
  explicit ScopeReader(const Classification& classes)
      : classes_(classes), trace_(classes.trace), has_gradient_(trace_.frames.size()) {
    for (const Scope& scope : trace_.scopes) {
      has_backward_ = has_backward_ || scope.backward;
      if (scope.backward && scope.frame != kNone) has_gradient_[scope.frame] = true;
    }
  }

  ScopeFacts read(const Scope& scope) const {
    ScopeFacts facts{.name = trace_.names[scope.name]};
    const bool is_differentiated = read_stack(scope.frame, facts);
    if (trace_.framework == Framework::jax || trace_.framework == Framework::tensorflow ||
        facts.name.starts_with("jit(")) {
      read_xla_path(facts);
    } else if (scope.backward) {
      facts.pass = Pass::backward;
    } else if (facts.pass == Pass::none && trace_.framework == Framework::pytorch) {
      // With no line to go by, a step's other work cannot be told from its forward pass.
      const bool is_forward =
          is_differentiated || !facts.module.empty() || !has_backward_ || facts.line == kNone;
      facts.pass = is_forward ? Pass::forward : Pass::other;
    }
    if (starts_with_any(facts.name,
                        {"CompiledFunction", "Torch-Compiled", "## Call", "autograd::"}))
      facts.name = {};
    return facts;
  }

 private:
  // True if the backward pass came back to one of its frames.
  bool read_stack(Index innermost, ScopeFacts& facts) const {
    constexpr int kDeepestFrame = 500;
    constexpr std::size_t kLongestModule = 300;
    bool is_differentiated = false;
    Index frame = innermost;
    for (int depth = 0; frame != kNone && depth < kDeepestFrame; ++depth) {
      const FrameNames names = classes_.stacks.names(frame);
      is_differentiated = is_differentiated || has_gradient_[frame];
      const std::string_view module = module_of(names);
      if (!module.empty() && facts.module.size() < kLongestModule)
        facts.module.insert(0, std::string(module) + (facts.module.empty() ? "" : "/"));
      if (facts.line == kNone && names.binary.empty() && is_outside_pytorch(names))
        facts.line = frame;
      frame = trace_.frames[frame].parent;
    }
    const StackFacts& stack = classes_.stacks.facts(innermost);
    // A program may be all library code, as with `python -m`.
    if (stack.user_frame != kNone) facts.line = stack.user_frame;
    // A closure runs the forward pass inside the optimiser's step.
    if (stack.in_optimiser && facts.module.empty() && !is_differentiated)
      facts.pass = Pass::optimiser;
    return is_differentiated;
  }

  // "nn.Module: Linear_3" is "Linear". Containers say nothing.
  static std::string_view module_of(const FrameNames& frame) {
    if (!frame.file.empty() || !frame.function.starts_with(rec::kModuleFrame)) return {};
    std::string_view name = frame.function.substr(std::string_view(rec::kModuleFrame).size());
    const std::size_t last = name.find_last_not_of("0123456789");
    if (last != std::string_view::npos && name[last] == '_') name = name.substr(0, last);
    return equals_any(name, {"Sequential", "OptimizedModule"}) ? std::string_view() : name;
  }

  static bool is_outside_pytorch(const FrameNames& frame) {
    return !frame.file.empty() && !frame.file.starts_with('<') &&
           !frame.file.starts_with("torch/") &&
           !contains_any(frame.file, {"/torch/", "/jax/", "/triton/", "torchinductor_"});
  }

  // "jit(step)/transpose(jvp(Net))/Dense_0/dot_general", or TensorFlow's
  // "gradient_tape/dense/MatMul".
  static void read_xla_path(ScopeFacts& facts) {
    const std::string_view path = facts.name;
    facts.pass = contains_any(path, {"transpose(", "gradient_tape/", "gradients/"}) ? Pass::backward
                 : contains(path, "jvp(")                                           ? Pass::forward
                 : starts_with_any(path, {"Adam/", "SGD/"}) ? Pass::optimiser
                 : path.empty()                             ? Pass::none
                                                            : Pass::other;
    std::vector<std::string_view> parts = split(path, '/');
    facts.name = parts.empty() || parts.back().ends_with(')') ? std::string_view() : parts.back();
    facts.name = facts.name.substr(facts.name.find(':') + 1);
    if (!facts.name.empty()) parts.pop_back();
    for (std::string_view part : parts) {
      part = part.substr(part.rfind('(') + 1);
      part = part.substr(0, part.find(')'));
      if (!part.empty() && part != "gradient_tape")
        (facts.module += facts.module.empty() ? "" : "/") += part;
    }
  }

  const Classification& classes_;
  const Trace& trace_;
  std::vector<bool> has_gradient_;  // by frame
  bool has_backward_ = false;
};

Precision precision_named(std::string_view type) {
  for (const Precision one :
       {Precision::fp64, Precision::fp32, Precision::fp16, Precision::bf16, Precision::fp8}) {
    if (name_of(one) == type) return one;
  }
  return Precision::unknown;
}

}  // namespace

const Card* card_of(const Device& device) {
  const std::int64_t memory = device.memory_bytes.value_or(0);
  if (const Card* listed = card_like(device.name, device.multiprocessors.value_or(0), memory))
    return listed;
  // They come from a file.
  const auto bounded = [](std::optional<std::int64_t> number) {
    return static_cast<int>(std::clamp<std::int64_t>(number.value_or(0), 0, 10'000));
  };
  return work_out_card({device.name,
                        10 * bounded(device.compute_major) + bounded(device.compute_minor),
                        bounded(device.multiprocessors), device.clock_hz / 1e6,
                        device.memory_bytes_per_s / 1e9, static_cast<double>(memory) / (1 << 30)});
}

Scopes::Scopes(const Classification& classes)
    : trace_(classes.trace),
      kinds_(classes.kernel_kinds),
      works_(trace_),
      places_(trace_.scopes.size()),
      facts_(1) {
  for (const Device& device : trace_.devices) cards_.push_back(card_of(device));
  if (trace_.scopes.empty()) return;
  labels_ = classes.label_book->labels_of(trace_, works_);
  add_sites(classes, labels_);
  const ScopeReader reader(classes);
  for (const Label& label : labels_) {
    if (label.scope == kNone) continue;
    Index& place =
        label.site != kNone ? site_places_[{label.scope, label.site}] : places_[label.scope];
    if (place != 0) continue;
    place = size_of(facts_);
    Scope scope = trace_.scopes[label.scope];
    if (label.site != kNone && label.scope == classes.label_book->transfer_scope())
      scope = {.name = scope.name, .frame = label.site};
    facts_.push_back(reader.read(scope));
    if (label.site != kNone) facts_.back().line = classes.shown_frame(label.site);
    facts_.back().work = &works_.of(scope);
    facts_.back().precision = precision_named(facts_.back().work->type->name);
  }
}

Precision Scopes::precision_of(const GpuActivity& activity) const {
  const Precision named =
      activity.is_kernel() ? kinds_.precision_of(activity.name) : Precision::unknown;
  const Precision typed = facts_of(activity).precision;
  if (typed == Precision::unknown) return named;
  // Only the kernel shows whether fp32 goes through the tensor cores.
  if (typed != Precision::fp32 || named == Precision::fp32 || !activity.is_kernel()) return typed;
  const KernelKind kind = kinds_.of(activity);
  // XLA's own matmuls do by default, and their names do not say.
  const bool is_xlas = is_gemm(kind) && trace_.names[activity.name].starts_with("gemm_fusion") &&
                       trace_.devices[activity.device].compute_major.value_or(0) >= 8;
  return kind == KernelKind::tensor_gemm || is_xlas ? Precision::tf32 : typed;
}

Scopes::Bounds Scopes::bounds_of(const GpuActivity& activity, const Card& card,
                                 Precision precision) const {
  const Label& label = label_of(activity);
  return {label.flops / (1000 * gemm_tflops(card, precision)), label.bytes / card.memory_gb_per_s};
}

}  // namespace gpuwhy
