// Follows PyTorch's operators through its RecordFunction callbacks. They leave its own profiler's
// slot free, and are invisible to torch.compile.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "profiler/recorder/stacks/python_stacks.hpp"
#include "profiler/recorder/torch/torch_layout.hpp"

namespace gpuwhy::recorder {

// What the calling thread's next launch is for.
struct LaunchLabel {
  std::string_view name, inputs;  // valid until the thread's next operator
  PythonStacks::OwnStack stack;
  rec::Field invocation = 0;
  bool backward = false;
  rec::Field module = 0;
};

// A process has at most one, which is never destroyed.
class OperatorHooks {
 public:
  // Null without PyTorch, or with one that cannot be followed, which `refusal` then names.
  static OperatorHooks* install(Journal& journal, PythonStacks& python, std::string& refusal);

  // They start off, and switch themselves off after many operators with no launch.
  void set_enabled(bool on);
  bool is_enabled() const { return enabled_; }
  // The time that the program's threads have spent in them.
  Nanos cost() const { return cost_; }

  // Follows the calling thread's operators from now on.
  void follow_thread();
  // Absent if the thread's operators are not being followed yet, which they are from now on.
  std::optional<LaunchLabel> label_launch();

  struct Api;
  OperatorHooks(Journal& journal, PythonStacks& python, const Api& api, TorchLayout layout);

 private:
  struct Open;
  struct Nest;

  // Null on a thread that has launched nothing and runs no backward pass.
  static Nest*& own_nest();
  static void start_nest();
  static void on_start(Address record, bool backward);
  static void on_end(const void* record, void* context);
  void add_callbacks();
  void enter(Address record, bool backward, Nest& nest);
  void read_inputs(Address record, Open& open);

  Journal& journal_;
  PythonStacks& python_;
  const Api& api_;
  const TorchLayout layout_;
  std::array<std::uint64_t, 2> handles_{};
  std::atomic<bool> enabled_ = false;
  std::atomic<bool> in_child_ = false;
  std::atomic<int> switches_ = 0;
  std::atomic<int> since_launch_ = 0;
  std::atomic<int> checked_inputs_ = 0;  // negative once they have failed a check
  std::atomic<rec::Field> invocations_ = 0;
  std::atomic<Nanos> cost_ = 0;
  std::mutex switch_mutex_;
  std::mutex forward_mutex_;
  // By PyTorch's number for the thread, and autograd's for the node.
  std::map<std::pair<std::uint64_t, std::int64_t>, PythonStacks::OwnStack> forward_stacks_;
};

}  // namespace gpuwhy::recorder
