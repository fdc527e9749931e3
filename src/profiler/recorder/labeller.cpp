#include "profiler/recorder/labeller.hpp"

#include <cstdlib>
#include <utility>

#include "profiler/recorder/nvtx_ranges.hpp"
#include "profiler/recorder/own_threads.hpp"

namespace gpuwhy::recorder {
namespace {

// Beyond PyTorch's, since a program may use both.
constexpr rec::Field kFirstXlaInvocation = 1 << 30;

bool is_switched_off() {
  const char* setting = getenv("GPUWHY_LABELS");
  return setting != nullptr && setting == std::string_view("0");
}

}  // namespace

// Another library may have started CUDA before PyTorch was imported, so each burst looks again.
void Labeller::look_for_pytorch() {
  PythonStacks* python = sampler_.python();
  if (python == nullptr || found_pytorch_) return;
  std::string refusal;
  operators_ = OperatorHooks::install(journal_, *python, refusal);
  if (tensors_ == nullptr) tensors_ = TensorWatch::install(*python);
  found_pytorch_ = operators_ != nullptr || !refusal.empty();
  if (!refusal.empty())
    journal_.problem(rec::ProblemKind::note, "GPU work has lines but no operators: " + refusal);
}

// Half of what the promise allows, since CUPTI and PyTorch add a cost that we cannot time.
bool Labeller::is_within_budget() const {
  const OperatorHooks* operators = operators_;
  return cost_ + (operators != nullptr ? operators->cost() : 0) <
         std::max(kSecond, (monotonic_now() - started_) / 100);
}

void Labeller::update(bool may_label) {
  static const bool kIsOff = is_switched_off();
  const bool has_stacks =
      sampler_.python() != nullptr || (sampler_.samples_native_code() && native_stacks_left_ > 0);
  std::unique_lock lock(mutex_);
  if (kIsOff || !has_stacks || !may_label || !is_within_budget()) return end_burst();
  if (!bursts_.start_if_wanted()) return;
  lock.unlock();
  look_for_pytorch();
  // As the program starts CUDA, so that even its first upload has an operator and a line.
  if (OperatorHooks* operators = operators_; operators != nullptr && !on_own_thread())
    operators->follow_thread();
  is_on_ = true;
}

void Labeller::end_burst() {
  bursts_.stop();
  is_on_ = false;
  if (OperatorHooks* operators = operators_) operators->set_enabled(false);
  if (const auto start = std::exchange(first_launch_, std::nullopt)) {
    journal_.write([&](RecordWriter& out) {
      out.add(rec::Labelling{{}, *start, last_launch_ - *start});
    });
  }
}

void Labeller::start() {
  constexpr int kMostNativeStacks = 2000;
  const OperatorHooks* operators = operators_;
  started_ = monotonic_now();
  cost_ = operators != nullptr ? -operators->cost() : 0;
  native_stacks_left_ = kMostNativeStacks;
  if (TensorWatch* tensors = tensors_) tensors->restart();
  const std::lock_guard lock(mutex_);
  bursts_ = {};
}

void Labeller::stop() {
  TensorWatch::stop();
  update(false);
}

std::optional<LaunchLabel> Labeller::label_launch(CallKind kind, std::uint32_t correlation) {
  if (sampler_.samples_native_code()) {
    if (native_stacks_left_-- <= 0) return std::nullopt;
    sampler_.capture_own_stack(correlation);
    return LaunchLabel{};
  }
  PythonStacks* python = sampler_.python();
  if (python == nullptr) return std::nullopt;
  OperatorHooks* operators = operators_;
  auto label = operators != nullptr ? operators->label_launch()
                                    : LaunchLabel{.stack = python->capture_own()};
  if (const XlaRange range = open_xla_range(); label && range.module != nullptr) {
    range.module->describe(range.title, kind == CallKind::graph_launch, journal_, *python, *label);
    thread_local std::pair<Nanos, rec::Field> last_range;
    if (last_range.first != range.start)
      last_range = {range.start, kFirstXlaInvocation + xla_ranges_++};
    if (!label->inputs.empty()) label->invocation = last_range.second;
  }
  return label;
}

void Labeller::on_launch(CallKind kind, std::uint32_t correlation) {
  if (!is_on_) return;
  const Nanos start = monotonic_now();
  const std::optional<LaunchLabel> label = label_launch(kind, correlation);
  if (label) {
    journal_.write_detail([&](RecordWriter& out) {
      out.add(rec::Label{{},
                         correlation,
                         label->invocation,
                         out.text(label->name),
                         out.text(label->inputs),
                         label->stack.frame,
                         label->backward ? 1 : 0,
                         label->module});
    });
  }
  std::unique_lock lock(mutex_);
  if (label && bursts_.is_on()) {
    // Neither a model's upload nor one operator's many trial kernels are a sign of steps.
    const bool is_first = label->invocation == 0 ||
                          std::exchange(last_invocation_, label->invocation) != label->invocation;
    bursts_.add_launch(correlation, mixed(label->stack.identity, StringHash{}(label->name)),
                       is_first && kind != CallKind::copy);
    first_launch_ = first_launch_.value_or(start);
    last_launch_ = start;
  }
  cost_ += monotonic_now() - start;
  if (bursts_.is_on() && is_within_budget()) return;
  end_burst();
  lock.unlock();
  on_burst_end_();
}

void Labeller::add_kernels(const std::vector<Kernel>& kernels) {
  const std::lock_guard lock(mutex_);
  for (const Kernel& kernel : kernels)
    bursts_.add_kernel(kernel.name, kernel.correlation, kernel.duration);
}

void Labeller::flush(bool exiting) {
  if (TensorWatch* tensors = tensors_) tensors->flush(journal_, exiting);
  if (exiting) stop();
}

}  // namespace gpuwhy::recorder
