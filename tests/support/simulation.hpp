// A tiny GPU and host on paper. A test writes a program against it, and gets its trace. Writing the
// fixed program too gives the true answer that a prediction must match.
#pragma once

#include <map>
#include <string>

#include "profiler/trace/builder.hpp"

namespace gpuwhy::testing {

constexpr Nanos operator""_us(unsigned long long count) {
  return static_cast<Nanos>(count) * kMicrosecond;
}
constexpr Nanos operator""_ms(unsigned long long count) {
  return static_cast<Nanos>(count) * kMillisecond;
}

class Simulation {
 public:
  explicit Simulation(std::string card = "NVIDIA H100 80GB HBM3");

  // The host's own work, traced as a frame of `file` if one is given.
  void work(Nanos time, const std::string& function = "", const std::string& file = "",
            int line = 1);
  // The same under a whole stack of functions and their files, outermost first.
  void work_in(Nanos time, std::initializer_list<std::pair<const char*, const char*>> stack);
  // The process stands still, and no stack is sampled.
  void suspend(Nanos time) {
    trace().suspensions.push_back({now_, now_ + time});
    now_ += time;
  }
  void launch(const std::string& kernel, Nanos time, int stream = 0, std::int64_t blocks = 1000);
  // As the light level sees it: one activity, whatever it holds.
  void launch_graph(const std::string& name, Nanos time);
  // The next launch is for this operator, on that line of train.py.
  void label(const std::string& name, const std::string& inputs, int line = 1,
             bool backward = false);
  void copy(ActivityKind direction, std::int64_t bytes, HostMemory memory, int stream = 0);
  void synchronize();
  // Waits for the GPU with no CUDA call, as JAX does.
  void wait_unseen();
  void poll_until_done();
  void make_stream_wait(int waiting, int awaited);
  void allocate(Nanos time, std::int64_t bytes = 1 << 20, int result = 0);
  void release(Nanos time);
  void load_module(Nanos time);
  void range(const std::string& name, Nanos start);

  // Later calls are made by this thread, which takes over where the last one stopped.
  void use_thread(int id) { thread_ = builder_.thread(0, id); }
  void use_device(Index device);
  // From now on, other processes have the GPU for `away` after each `turn` of this one.
  void share_gpu(Nanos turn, Nanos away) {
    turn_ = turn;
    round_ = turn + away;
  }

  Nanos now() const { return now_; }
  Nanos end() const;
  Trace& trace() { return builder_.trace(); }
  // As a foreign profiler would give it.
  Trace imported();
  // As gpuwhy would record it.
  Trace recorded();

 private:
  Correlation call(const char* name, Nanos end, int result = 0);
  Nanos enqueue(GpuActivity activity, Nanos time, int stream);
  Index stream_id(int stream) { return builder_.stream(0, device_, stream); }

  TraceBuilder builder_;
  std::string card_;
  Nanos now_ = 0;
  Nanos turn_ = 1, round_ = 1;
  Index thread_;
  Index device_ = 0;
  std::int64_t correlation_ = 0;
  std::map<Index, std::vector<Nanos>> ends_;  // by stream
  std::map<Index, Nanos> not_before_;
};

}  // namespace gpuwhy::testing
