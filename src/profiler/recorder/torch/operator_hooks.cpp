#include "profiler/recorder/torch/operator_hooks.hpp"

#include <dlfcn.h>

#include <deque>
#include <utility>

#include "base/strings.hpp"
#include "profiler/recorder/mappings.hpp"
#include "profiler/recorder/own_threads.hpp"

namespace gpuwhy::recorder {
namespace {

// As at::RecordFunctionCallback lies. The start callback returns a unique_ptr, which is always
// null.
struct Callback {
  std::unique_ptr<char> (*start)(const void* record);
  void (*end)(const void* record, void* context);
  double sampling = 1;
  std::array<bool, 10> scopes{};
  bool needs_inputs = false, needs_outputs = false, needs_ids = false;
};
constexpr int kOperatorScope = 0, kBackwardScope = 1;

std::atomic<OperatorHooks*> installed = nullptr;

}  // namespace

struct OperatorHooks::Api {
  std::uint64_t (*add)(Callback);
  void (*disable)(std::uint64_t handle);
  void (*enable)(std::uint64_t handle);
  const char* (*name)(Address record);
  std::uint64_t (*thread)();
};

struct OperatorHooks::Open {
  Address record = 0;
  std::string name;
  InputsWriter inputs;
  std::optional<PythonStacks::OwnStack> stack;
  rec::Field invocation = 0;
  bool backward = false;

  // Others, such as an autograd.Function, run Python that moves on from line to line.
  bool is_dispatched() const { return contains(name, "::"); }
};

// A thread's open operators. Closed ones keep their storage.
struct OperatorHooks::Nest {
  std::deque<Open> open;
  std::size_t depth = 0;
  int switches = 0;
  // Of the last backward node. The gradients that it made are summed and stored after it ends.
  PythonStacks::OwnStack node_stack;

  Open* innermost() { return depth > 0 ? &open[depth - 1] : nullptr; }
};

OperatorHooks* OperatorHooks::install(Journal& journal, PythonStacks& python,
                                      std::string& refusal) {
  const std::vector<std::string> files = loaded_files();
  const auto path = std::ranges::find_if(files, [](const std::string& file) {
    return base_name(file).starts_with("libtorch_cpu.so");
  });
  void* library = path != files.end() ? dlopen(path->c_str(), RTLD_NOLOAD | RTLD_LAZY) : nullptr;
  if (library == nullptr) return nullptr;
  const auto layout = TorchLayout::find(refusal);
  static Api api{};
  const auto find = [&]<class Function>(Function*& function, const char* symbol) {
    return (function = reinterpret_cast<Function*>(dlsym(library, symbol))) != nullptr;
  };
  if (!layout) return nullptr;
  if (!find(api.add, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") ||
      !find(api.disable, "_ZN2at15disableCallbackEm") ||
      !find(api.enable, "_ZN2at16reenableCallbackEm") ||
      !find(api.name, "_ZNK2at14RecordFunction4nameEv") ||
      !find(api.thread, "_ZN2at14RecordFunction15currentThreadIdEv")) {
    refusal = "this build of PyTorch lacks the functions of RecordFunction.";
    return nullptr;
  }
  installed = new OperatorHooks(journal, python, api, *layout);
  // A child must not inherit PyTorch's list of callbacks locked by one of our switches.
  pthread_atfork([] { installed.load()->switch_mutex_.lock(); },
                 [] { installed.load()->switch_mutex_.unlock(); },
                 [] {
                   installed.load()->in_child_ = true;
                   installed.load()->switch_mutex_.unlock();
                 });
  return installed;
}

OperatorHooks::OperatorHooks(Journal& journal, PythonStacks& python, const Api& api,
                             TorchLayout layout)
    : journal_(journal), python_(python), api_(api), layout_(layout) {}

void OperatorHooks::add_callbacks() {
  Callback forward{[](const void* record) {
                     on_start(reinterpret_cast<Address>(record), false);
                     return std::unique_ptr<char>();
                   },
                   on_end};
  forward.scopes[kOperatorScope] = forward.needs_inputs = true;
  Callback backward{[](const void* record) {
                      on_start(reinterpret_cast<Address>(record), true);
                      return std::unique_ptr<char>();
                    },
                    on_end};
  backward.scopes[kBackwardScope] = true;
  handles_ = {api_.add(forward), api_.add(backward)};
}

void OperatorHooks::set_enabled(bool on) {
  const std::lock_guard lock(switch_mutex_);
  if (enabled_.exchange(on) == on) return;
  since_launch_ = 0;
  if (switches_++ == 0) return add_callbacks();
  for (const std::uint64_t handle : handles_) (on ? api_.enable : api_.disable)(handle);
}

OperatorHooks::Nest*& OperatorHooks::own_nest() {
  // A pointer, since operators run in destructors after a thread_local's own.
  thread_local Nest* nest = nullptr;
  return nest;
}

void OperatorHooks::on_start(Address record, bool backward) {
  constexpr int kMostWithoutLaunch = 5000;
  OperatorHooks& hooks = *installed;
  shielded([&] {
    if (hooks.in_child_ || ++hooks.since_launch_ > kMostWithoutLaunch)
      return hooks.set_enabled(false);
    if (own_nest() == nullptr && backward) start_nest();
    if (own_nest() == nullptr) return;
    const Nanos start = monotonic_now();
    hooks.enter(record, backward, *own_nest());
    hooks.cost_ += monotonic_now() - start;
  });
}

// An operator may end on another thread than it began on, or have begun before we listened.
void OperatorHooks::on_end(const void* record, void* /*context*/) {
  Nest* nest = own_nest();
  for (std::size_t depth = nest != nullptr ? nest->depth : 0; depth-- > 0;) {
    if (nest->open[depth].record == reinterpret_cast<Address>(record)) {
      nest->depth = depth;
      return;
    }
  }
}

void OperatorHooks::start_nest() {
  static const pthread_key_t cleanup = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void*) { delete std::exchange(own_nest(), nullptr); });
    return key;
  }();
  own_nest() = new Nest;
  pthread_setspecific(cleanup, own_nest());
}

void OperatorHooks::enter(Address record, bool backward, Nest& nest) {
  constexpr std::size_t kDeepest = 256;
  constexpr std::size_t kMostForwardStacks = 200'000;
  if (std::exchange(nest.switches, switches_) != switches_ || nest.depth == kDeepest)
    nest.depth = 0;
  const Open* outer = nest.innermost();
  if (nest.depth == nest.open.size()) nest.open.emplace_back();
  Open& open = nest.open[nest.depth++];
  open.record = record;
  open.name = api_.name(record);
  open.invocation = 0;
  open.backward = backward || (outer != nullptr && outer->backward) ||
                  open.name.starts_with("autograd::engine::");
  open.stack = outer != nullptr && outer->is_dispatched() ? outer->stack : std::nullopt;
  open.inputs.clear();
  if (!backward) read_inputs(record, open);

  const std::int64_t node = TorchLayout::sequence_number(record);
  if (node < 0 || (open.backward && !backward)) return;
  if (!backward && !open.stack) open.stack = python_.capture_own();
  const std::lock_guard lock(forward_mutex_);
  if (backward) {
    const auto forward = forward_stacks_.find({TorchLayout::forward_thread(record), node});
    nest.node_stack = forward != forward_stacks_.end() ? forward->second : PythonStacks::OwnStack{};
    return;
  }
  if (forward_stacks_.size() == kMostForwardStacks) forward_stacks_.clear();
  // Operators that make no node bear the next one's number, so the last of them made it.
  forward_stacks_[{api_.thread(), node}] = *open.stack;
}

void OperatorHooks::read_inputs(Address record, Open& open) {
  constexpr int kChecksOfLayout = 200;
  const int checked = checked_inputs_;
  if (checked < 0) return;
  if (layout_.write_inputs(record, checked >= kChecksOfLayout, open.inputs)) {
    int expected = checked;
    if (checked < kChecksOfLayout) checked_inputs_.compare_exchange_strong(expected, checked + 1);
    return;
  }
  open.inputs.clear();
  checked_inputs_ = -1;
  journal_.problem(rec::ProblemKind::note,
                   "Operators have no shapes: this build of PyTorch lays its tensors out otherwise "
                   "than the release does.");
}

void OperatorHooks::follow_thread() {
  if (own_nest() == nullptr) start_nest();
  set_enabled(true);
}

std::optional<LaunchLabel> OperatorHooks::label_launch() {
  since_launch_ = 0;
  if (own_nest() == nullptr || !enabled_) {
    follow_thread();
    return std::nullopt;
  }
  Open* open = own_nest()->switches == switches_ ? own_nest()->innermost() : nullptr;
  if (open == nullptr) return LaunchLabel{.stack = python_.capture_own()};
  if (open->backward) {
    open->stack = own_nest()->node_stack;
  } else if (!open->stack || !open->is_dispatched()) {
    open->stack = python_.capture_own();
  }
  if (open->invocation == 0) open->invocation = ++invocations_;
  return LaunchLabel{open->name, open->inputs.text(), *open->stack, open->invocation,
                     open->backward};
}

}  // namespace gpuwhy::recorder
