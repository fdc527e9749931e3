// The light level: times launches, copies and waits on the host, in wrappers round the driver's
// calls. It does without CUPTI, which slows a program for good as soon as it has a subscriber.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "profiler/recorder/event_log.hpp"
#include "profiler/recorder/journal.hpp"
#include "profiler/recorder/light/stored_addresses.hpp"
#include "profiler/recorder/stacks/sampler.hpp"

namespace gpuwhy::recorder {

// There is one in a process.
class LaunchLog {
 public:
  LaunchLog(Journal& journal, Sampler& sampler) : journal_(journal), sampler_(sampler) {}

  // For the thread that starts CUDA, and then the writer. Once stopped, wrappers only pass calls
  // on.
  void start();
  void stop();
  // Moves the calls into the journal, and wraps those of libraries that have started since.
  void collect();
  bool has_seen_calls() const { return correlation_ != kFirstCorrelation; }
  // For a forked child.
  static void abandon();

  // Each wrapped function takes at most this many integers and pointers, and nothing else.
  using Function = int (*)(Address, Address, Address, Address, Address, Address, Address, Address,
                           Address, Address, Address);

 private:
  struct Wrapped {
    Function real = nullptr;
    const char* name = nullptr;
    CallKind kind = CallKind::other;
    rec::ActivityKind work = rec::ActivityKind::set;
    std::size_t kernel_argument = 0;
  };
  struct Entry {
    Nanos start, end;
    const Wrapped* function;
    rec::TextId kernel;
    pid_t thread;
    int result, device;
  };
  static constexpr std::size_t kMostWrapped = 192;
  // Far from CUPTI's.
  static constexpr rec::Field kFirstCorrelation = rec::Field{1} << 31;

  template <std::size_t kPlace, class... Words>
  static int wrapper(Words... words);
  void find_functions();
  void add(Entry entry, Address kernel);
  void write(const Entry& entry, rec::Field correlation, RecordWriter& out);

  Journal& journal_;
  Sampler& sampler_;
  StoredAddresses::Replacements wrappers_;  // by the driver's function
  StoredAddresses stored_;

  std::mutex mutex_;
  EventLog<Entry> entries_;
  std::unordered_map<Address, rec::TextId> names_;
  rec::Field correlation_ = kFirstCorrelation;  // of the first entry

  static std::array<Wrapped, kMostWrapped> functions;
  static std::atomic<LaunchLog*> running;
};

}  // namespace gpuwhy::recorder
