// Makes the records of calls from CUPTI's callbacks, where CUPTI cannot be asked for chosen calls'
// records. Asking for those of all calls would double the cost of tracing, and what stays after it.
#pragma once

#include <cupti.h>

#include <atomic>
#include <mutex>

#include "profiler/recorder/event_log.hpp"

namespace gpuwhy::recorder {

class CallLog {
 public:
  // Calls that are under way now get no record.
  void start();
  // On the calling thread, as it enters and as it leaves.
  void add(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);

  // They stay valid until the next time.
  std::span<const CUpti_ActivityAPI> take(std::size_t& dropped);

 private:
  std::atomic<std::uint64_t> started_ = 0;
  std::mutex mutex_;
  EventLog<CUpti_ActivityAPI> calls_;
};

}  // namespace gpuwhy::recorder
