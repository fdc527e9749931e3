#include "support/simulation.hpp"

namespace gpuwhy::testing {
namespace {

constexpr Nanos kCall = 4_us;
constexpr Nanos kDispatch = 6_us;
constexpr Nanos kLatency = 6_us;
constexpr Nanos kBetweenKernels = 1_us;
constexpr std::size_t kQueueDepth = 1024;

}  // namespace

Simulation::Simulation(std::string card) : card_(std::move(card)), thread_(builder_.thread(0, 1)) {
  use_device(0);
}

void Simulation::use_device(Index device) {
  while (size_of(trace().devices) <= device) {
    trace().devices.push_back({size_of(trace().devices), card_, 132, 80LL << 30, 9});
  }
  device_ = device;
}

Correlation Simulation::call(const char* name, Nanos end, int result) {
  const Correlation correlation{0, ++correlation_};
  builder_.add(Call{{now_, end}, builder_.name(name), thread_, result}, correlation);
  now_ = end + kDispatch;
  return correlation;
}

Nanos Simulation::enqueue(GpuActivity activity, Nanos time, int stream) {
  activity.stream = stream_id(stream);
  activity.device = device_;
  auto& ends = ends_[activity.stream];
  const Nanos free = std::max(ends.empty() ? 0 : ends.back(), not_before_[activity.stream]);
  activity.start = std::max(now_ + kLatency, free + kBetweenKernels);
  if (const Nanos phase = activity.start % round_; phase >= turn_) activity.start += round_ - phase;
  activity.end = activity.start + time;
  builder_.add(activity, {0, correlation_ + 1});
  ends.push_back(activity.end);
  return activity.end;
}

Nanos Simulation::end() const {
  Nanos last = now_;
  for (const auto& [stream, ends] : ends_) last = std::max(last, ends.empty() ? 0 : ends.back());
  return last;
}

void Simulation::work(Nanos time, const std::string& function, const std::string& file, int line) {
  if (!function.empty()) {
    const Index frame =
        builder_.frame({kNone, builder_.name(function), builder_.name(file), 0, line});
    trace().samples.push_back({{now_, now_ + time}, thread_, frame});
  }
  now_ += time;
}

void Simulation::work_in(Nanos time,
                         std::initializer_list<std::pair<const char*, const char*>> stack) {
  Index frame = kNone;
  for (const auto& [function, file] : stack)
    frame = builder_.frame({frame, builder_.name(function), builder_.name(file), 0, 1});
  trace().samples.push_back({{now_, now_ + time}, thread_, frame});
  now_ += time;
}

void Simulation::launch(const std::string& kernel, Nanos time, int stream, std::int64_t blocks) {
  enqueue(GpuActivity{.size = blocks, .name = builder_.name(kernel)}, time, stream);
  const auto& ends = ends_[stream_id(stream)];
  const Nanos room = ends.size() > kQueueDepth ? ends[ends.size() - 1 - kQueueDepth] : 0;
  call("cudaLaunchKernel", std::max(now_, room) + kCall);
}

void Simulation::launch_graph(const std::string& name, Nanos time) {
  enqueue(GpuActivity{.name = builder_.name(name)}, time, 0);
  call("cudaGraphLaunch", now_ + kCall);
}

void Simulation::label(const std::string& name, const std::string& inputs, int line,
                       bool backward) {
  const Index frame =
      builder_.frame({kNone, builder_.name("step"), builder_.name("train.py"), 0, line});
  builder_.set_scope({0, correlation_ + 1},
                     {builder_.name(name), builder_.name(inputs), frame, backward},
                     static_cast<Index>(correlation_ + 1));
  trace().framework = Framework::pytorch;
}

void Simulation::copy(ActivityKind direction, std::int64_t bytes, HostMemory memory, int stream) {
  const bool pinned = memory == HostMemory::pinned;
  const Nanos done =
      enqueue(GpuActivity{{}, direction, memory, bytes}, 1_us + bytes / (pinned ? 50 : 10), stream);
  call("cudaMemcpyAsync", (pinned ? now_ : done) + kCall);
}

void Simulation::synchronize() { call("cudaDeviceSynchronize", end() + kCall); }

void Simulation::wait_unseen() { now_ = end() + 50_us; }

void Simulation::poll_until_done() {
  const Nanos done = end();
  for (; now_ < done; now_ += 100_us) call("cudaEventQuery", now_ + 1_us, kNotReady);
  call("cudaEventQuery", now_ + 1_us);
}

void Simulation::make_stream_wait(int waiting, int awaited) {
  constexpr std::int64_t kReusedEvent = 77;
  const auto& ends = ends_[stream_id(awaited)];
  not_before_[stream_id(waiting)] = ends.empty() ? 0 : ends.back();
  builder_.add(
      TraceBuilder::Target{call("cudaEventRecord", now_ + 1_us), stream_id(awaited), kReusedEvent});
  builder_.add(TraceBuilder::Target{call("cudaStreamWaitEvent", now_ + 1_us), stream_id(waiting),
                                    kReusedEvent});
}

void Simulation::allocate(Nanos time, std::int64_t bytes, int result) {
  const Correlation correlation = call("cudaMalloc", now_ + time, result);
  if (result == 0) builder_.add(MemoryChange{now_, bytes, correlation.id, 0, device_}, correlation);
}

void Simulation::release(Nanos time) { call("cudaFree", end() + time); }

void Simulation::load_module(Nanos time) { call("cuModuleLoadData", now_ + time); }

void Simulation::range(const std::string& name, Nanos start) {
  trace().ranges.push_back({{start, now_}, builder_.name(name), thread_});
}

Trace Simulation::imported() { return builder_.finish(0, end()); }

Trace Simulation::recorded() {
  trace().run = Run{.exit_code = 0, .cuda_processes = 1};
  trace().covers_start = true;
  return imported();
}

}  // namespace gpuwhy::testing
