#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <span>

#include "profiler/format/tracing_plan.hpp"
#include "profiler/recorder/cupti/activity_reader.hpp"
#include "profiler/recorder/cupti/api_table.hpp"
#include "profiler/recorder/cupti/call_log.hpp"
#include "profiler/recorder/journal.hpp"
#include "profiler/recorder/labeller.hpp"
#include "profiler/recorder/light/launch_log.hpp"
#include "profiler/recorder/stacks/sampler.hpp"

namespace gpuwhy::recorder {

// Switches between the levels, and drives CUPTI.
//
// CUPTI is subscribed once, as late as possible, and never torn down. cuptiFinalize would spare a
// launch-bound program some cost, but it or the re-attach can crash any thread that is inside CUDA
// at that moment.
class Tracer {
 public:
  // What a thread of the program does that calls for a switch. It waits while that is made.
  enum class Event { profiler_start, profiler_stop, managed_memory };

  Tracer(Journal& journal, Sampler& sampler, Labeller& labeller,
         std::function<void(Event)> on_event)
      : journal_(journal), sampler_(sampler), labeller_(labeller), on_event_(std::move(on_event)) {}

  // For each recording. On failure, records why and tells the user.
  bool attach(const TracingPlan& plan, Level level);
  // For the writer thread. The level that is left counts as having ended by `due`.
  void set_level(Level level, Nanos due);
  // Lets the labeller start or end a burst, and has launches reported to it during one.
  void follow_labeller();
  std::int64_t activities() const { return reader_.activities(); }
  // Moves what CUPTI holds into the journal.
  void collect(bool exiting);
  // Whether CUPTI held nothing back at the last collect().
  bool is_drained() const { return is_drained_; }
  // Switches everything off. The program may go on.
  void detach();
  // After detach(), leaves CUPTI as another profiler expects to find it.
  void release();
  // In a forked child: makes CUPTI's callbacks do nothing.
  static void abandon();

 private:
  std::string start_cupti(bool subscribes);
  void refuse(const std::string& reason);
  CUptiResult subscribe();
  void set_attribute(CUpti_ActivityAttribute attribute, bool on);
  bool wants_callback(const ApiFunction& function) const;
  void switch_callbacks();
  bool can_open_window() const;
  CUptiResult switch_activities(bool on);
  void switch_migrations(bool on);
  void switch_calls(const ApiTable& api, bool on);
  void record_change(rec::TracingChange change, Nanos time);
  void read_activities(Nanos flushed_at, std::span<const CUpti_ActivityAPI> calls);
  Nanos last_reported() const;
  bool taken_over() const;
  void record_takeover();

  static void provide_buffer(std::uint8_t** bytes, std::size_t* size, std::size_t* max_records);
  static void accept_buffer(CUcontext, std::uint32_t, std::uint8_t* bytes, std::size_t size,
                            std::size_t used);
  static void on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data);
  void on_call(const ApiFunction& function, const CUpti_CallbackData& call);

  Journal& journal_;
  Sampler& sampler_;
  Labeller& labeller_;
  std::function<void(Event)> on_event_;
  TracingPlan plan_;  // as the recording began
  std::atomic<Level> level_ = Level::off;
  bool is_subscribed_ = false, is_late_ = false, reports_launches_ = false;
  std::optional<Cupti> cupti_;
  std::string library_;
  LaunchLog launch_log_{journal_, sampler_};
  CallLog call_log_;
  std::atomic<bool> logs_calls_ = false;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks_;
  std::optional<ApiTable> runtime_;
  std::optional<ApiTable> driver_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::atomic<bool> attached_ = false;
  std::atomic<bool> context_exists_ = false;
  std::atomic<bool> has_managed_memory_ = false;
  bool traces_migrations_ = false;
  bool devices_recorded_ = false;
  std::atomic<bool> is_drained_ = true;
  // Buffers report the calls that callbacks do, or their work, unless another profiler has taken
  // the buffers.
  std::atomic<Nanos> last_callback_ = 0;
  ActivityReader reader_{journal_, sampler_, labeller_};
};

}  // namespace gpuwhy::recorder
