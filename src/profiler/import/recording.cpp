#include "profiler/import/recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <set>
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "profiler/format/reader.hpp"
#include "profiler/import/importer.hpp"
#include "profiler/import/recorded/completeness.hpp"
#include "profiler/import/recorded/outliner.hpp"
#include "profiler/import/recorded/recorded_devices.hpp"
#include "profiler/import/recorded/recorded_windows.hpp"

namespace gpuwhy {
namespace {

// Measured by benchmarks/overhead.py.
constexpr ProfilerCost kRecorderCost{.share = 0.19, .limit = 4 * kMicrosecond};
// In format 1, tracing that began in mid-run took in the whole API.
constexpr ProfilerCost kCostAfterGap{.share = 0.37, .limit = 8 * kMicrosecond};

// Far above any real count, and low enough that sums cannot overflow.
std::int64_t as_count(rec::Field value) { return std::clamp<rec::Field>(value, 0, 1LL << 36); }

std::int64_t as_size(rec::Field value) { return std::clamp<rec::Field>(value, 0, kLargestSize); }

// One process, or gpuwhy itself.
struct Source {
  std::shared_ptr<SourceIds> ids;
  PartProgress* part = nullptr;
  std::size_t last_uncaptured = 0;       // a place in the trace's list, plus one
  std::map<Index, std::size_t> tensors;  // by device, a place in the trace's list
  std::optional<std::size_t> last_tensors;
  Index no_stacks = 0;  // the name of the reason
  std::string host;
};

bool is_failed_call(const auto& record) {
  if constexpr (requires { record.result; }) return is_failure(record.result);
  return false;
}

class RecordingReader {
 public:
  // It reads what was recorded at `level`, and passes over the other.
  RecordingReader(bool outlining, Level level, GpuUuids& uuids)
      : level_(level), windows_(level), devices_(builder_.trace().devices, uuids) {
    level == Level::light ? handle<rec::Queued>() : handle<rec::GpuActivity>();
    if (outlining) outliner_.emplace(builder_);
    reader_.on_source = [this](rec::Field id) {
      const auto process = static_cast<Index>(sources_.size());
      source_ = &sources_[id];
      if (!source_->ids) {
        source_->ids = std::make_shared<SourceIds>();
        source_->ids->process = process;
        source_->part = &completeness_.part(id);
      }
      if (outliner_) outliner_->start_chunk(source_->ids);
    };
    reader_.on_text = [this](rec::TextId id, auto text) { ids().texts[id] = builder_.name(text); };
    handle<rec::Launch, rec::Exit, rec::Process, rec::Attach, rec::End, rec::Problem, rec::Loss,
           rec::Device, rec::Call, rec::CallTarget, rec::Range, rec::Memory, rec::Complete,
           rec::Frame, rec::Sample, rec::CallSite, rec::Library, rec::GpuReading, rec::CpuReading,
           rec::Tracing, rec::Leave, rec::Diagnosis, rec::Uncaptured, rec::Totals, rec::Failures,
           rec::Label, rec::Labelling, rec::TensorTotals, rec::TensorHolding, rec::Instruction,
           rec::Suspension>();
  }

  bool has_light_level() const { return windows_.has_light_level(); }
  bool asks_for_light() const { return asks_for_light_; }

  Trace read(const RecordingBytes& bytes) {
    ChunkDamage damage;
    for (const RecordingBytes::Segment& segment : bytes.segments()) read_segment(segment, damage);
    if (sources_.empty()) {
      throw UserError(
          "it is cut off or damaged, and no part of it can be read. Copy it again, or "
          "record the program again.");
    }
    report_missing_stacks();
    completeness_.report_losses(damage, exited_);
    devices_.hand_over_readings();
    auto end = completeness_.end_of_whole_data(exited_, windows_.has_gaps());
    if (started_ && (exited_ || end)) {
      run_.wall_time = make_interval(exited_ ? *exited_ : *end, 0).start - *started_;
    }
    run_.outlasted_plan = run_.attached || (planned_time_ && run_.wall_time > *planned_time_);
    run_.uses_pytorch = trace().framework == Framework::pytorch;
    trace().run = run_;
    if (trace().ranks.empty()) trace().ranks[0] = launcher_rank_;
    const auto& windows = trace().traced_windows = windows_.finish();
    // Only a sampled window stands for the time after it.
    if (windows && !windows->empty() && !is_sampled_)
      end = std::ranges::max(*windows, {}, &TracedWindow::end).end;
    trace().covers_start = !run_.attached;
    if (level_ == Level::light) trace().detail = Detail::light;
    trace().profiler_cost = windows_.has_gaps() && !chooses_calls_ ? kCostAfterGap : kRecorderCost;
    trace().stacks_are_sampled = true;
    if (outliner_) outliner_->add_totals();
    Trace whole = finish(end);
    if (outliner_) whole.stored = outliner_->take_events();
    return whole;
  }

 private:
  void read_segment(const RecordingBytes::Segment& segment, ChunkDamage& damage) {
    const ChunkDamage own = for_each_chunk(
        segment.bytes,
        [&](std::string_view stored, std::string_view payload) {
          if (reader_.read(payload)) {
            completeness_.close_hole(*source_->part);
          } else {
            damage.skipped_bytes += stored.size();
            open_hole();
          }
          if (!outliner_) return;
          outliner_->end_chunk(segment, stored);
          segment.release(stored);
        },
        [&] { open_hole(); });
    damage.skipped_bytes += own.skipped_bytes;
    damage.cut_off = own.cut_off;
  }

  Trace finish(std::optional<Nanos> end) {
    const auto first = outliner_ ? outliner_->first_time() : std::nullopt;
    if (!completeness_.has_holes()) return builder_.finish(started_ ? started_ : first, end, first);
    const Interval whole =
        completeness_.longest_whole_stretch(started_ ? started_ : first_attach_, end.value_or(0));
    trace().covers_start = whole.start == started_;
    return builder_.finish(whole.start, whole.end, started_);
  }

  template <class... Records>
  void handle() {
    (reader_.on<Records>([this](const Records& record) { take(on_common_clock(record)); }), ...);
  }

  template <class Record>
  Record on_common_clock(Record record) {
    if constexpr (requires { record.wall_clock_offset; })
      set_clock(text(record.host), record.wall_clock_offset);
    if constexpr (std::is_same_v<Record, rec::Problem>) {
      if (record.time == 0) return record;
    }
    return ids().on_trace_clock(record);
  }

  // Each host has its own monotonic clock. Their wall clocks bring them roughly together.
  void set_clock(const std::string& host, Nanos wall_clock_offset) {
    source_->host = host;
    if (wall_clock_offset == 0) return;
    if (clock_shifts_.empty()) first_offset_ = bounded(wall_clock_offset);
    ids().clock_shift =
        clock_shifts_.try_emplace(host, bounded(wall_clock_offset) - first_offset_).first->second;
  }

  Rank rank_of(rec::Field number, rec::Field world_size) const {
    return world_size > 0 ? Rank{number, world_size, source_->host} : Rank{.host = source_->host};
  }

  Trace& trace() { return builder_.trace(); }
  SourceIds& ids() { return *source_->ids; }
  const std::string& text(rec::TextId id) {
    const Index index = name(id);
    return trace().names[index];
  }

  Index name(rec::TextId id) {
    if (id != 0 && ids().lost_name == 0 && !ids().texts.contains(id))
      ids().lost_name = builder_.name("(name lost)");
    return ids().name(id);
  }

  void know_thread(rec::Field id) {
    const auto [entry, added] = ids().threads.try_emplace(id);
    if (added) entry->second = builder_.thread(ids().process, id);
  }

  void know_stream(rec::Field id) {
    const auto [entry, added] = ids().streams.try_emplace(id);
    if (added) entry->second = builder_.stream(ids().process, 0, id);
  }

  template <class Record>
  void add(const Record& event) {
    if constexpr (requires { event.name; }) name(event.name);
    if constexpr (requires { event.thread; }) know_thread(event.thread);
    if constexpr (requires { event.device; }) device(event.device);
    if (is_of_other_level() && !is_failed_call(event)) return;
    if (outliner_) return outliner_->add(event);
    add_event(event, ids(), builder_);
  }

  Index device(rec::Field ordinal) { return devices_.index_of(ordinal, ids()); }

  void take(const rec::Launch& launch) {
    started_ = make_interval(launch.time, 0).start;
    // Format 1 stored it as it was typed.
    run_.command = mask_secrets(text(launch.command));
    run_.host = text(launch.host);
    launcher_rank_ = rank_of(launch.rank, launch.world_size);
    if (launch.duration > 0) planned_time_ = bounded(launch.delay) + bounded(launch.duration);
    is_sampled_ = launch.sample != 0;
    run_.attached = launch.attachment != rec::Attachment::none;
    if (launch.attachment == rec::Attachment::outside) trace().detail = Detail::outside;
    if (launch.delay > 0 || is_sampled_ || launch.attachment == rec::Attachment::standby)
      windows_.expect_gaps();
    asks_for_light_ = launch.light != 0;
    run_.asked_steps = launch.steps > 0;
    run_.asked_range = text(launch.range);
    run_.driver_missing = launch.driver == rec::Driver::missing;
    if (const std::string visible = text(launch.visible_devices); !visible.empty()) {
      run_.visible_devices = visible.substr(visible.front() == '=' ? 1 : 0);
    }
  }

  void take(const rec::Exit& exit) {
    exited_ = exit.time;
    (exit.signal != 0 ? run_.exit_signal : run_.exit_code) =
        static_cast<int>(exit.signal != 0 ? exit.signal : exit.code);
  }

  void take(const rec::Diagnosis& found) {
    run_.diagnosis.emplace_back(text(found.id), text(found.text));
  }

  void take(const rec::Leave& leave) {
    exited_ = leave.time;
    run_.went_on = leave.has_ended == 0;
  }

  void take(const rec::Tracing& tracing) { windows_.add(tracing, ids().process, *source_->part); }
  bool is_of_other_level() { return windows_.level_of(ids().process) != level_; }

  void take(const rec::Process& process) {
    source_->part->label = fmt::format("{} (process {})", text(process.name), process.pid);
  }

  void take(const rec::Attach& attach) {
    source_->part->attached = true;
    trace().ranks[ids().process] = rank_of(attach.rank, attach.world_size);
    ++run_.cuda_processes;
    chooses_calls_ = attach.chooses_calls != 0;
    first_attach_ = std::min(first_attach_.value_or(attach.time), attach.time);
    take(rec::Complete{{}, attach.time});
  }

  void take(const rec::Complete& complete) {
    source_->part->whole_until = std::max(source_->part->whole_until, complete.time);
  }

  void take(const rec::End& end) {
    source_->part->ended = true;
    take(rec::Complete{{}, end.time});
  }

  void take(const rec::Problem& problem) {
    const auto kind = at_most(problem.kind, ProblemKind::no_stacks, ProblemKind::note);
    if (kind == ProblemKind::stopped)
      source_->part->stopped_at = problem.time != 0 ? problem.time : source_->part->whole_until;
    if (kind == ProblemKind::stopped || kind == ProblemKind::not_recorded)
      trace().incomplete = true;
    if (kind == ProblemKind::no_stacks) {
      source_->no_stacks = name(problem.text);
    } else {
      add_problem(kind, name(problem.text));
    }
  }

  void add_problem(ProblemKind kind, Index text) {
    if (problems_.insert(text).second) trace().problems.push_back({kind, trace().names[text]});
  }

  // A helper that only asks about the GPU, as nvidia-smi does, has no lines to miss.
  void report_missing_stacks() {
    const bool has_kernels =
        std::ranges::any_of(sources_, [](const auto& one) { return one.second.part->has_kernels; });
    for (const auto& [id, source] : sources_) {
      if (source.no_stacks != 0 && (source.part->has_kernels || !has_kernels))
        add_problem(ProblemKind::no_stacks, source.no_stacks);
    }
  }

  void take(const rec::Loss& loss) {
    completeness_.add_dropped_events(loss.events);
    if (loss.untimed_kernel != 0) {
      const Index kernel = name(loss.untimed_kernel);
      trace().untimed_kernels[ids().process].insert(kernel);
    }
  }

  void take(const rec::Uncaptured& gap) {
    const Interval when = make_interval(gap.start, gap.duration);
    if (is_of_other_level()) return;
    auto& gaps = trace().uncaptured;
    if (source_->last_uncaptured == 0 || when.duration() > 0) {
      gaps.push_back({when, ids().process});
      source_->last_uncaptured = gaps.size();
    }
    take(rec::Complete{{}, when.end});
  }

  void take(const rec::Totals& sum) {
    if (is_of_other_level()) return;
    const GpuTotals totals{ids().process, device(sum.device), as_count(sum.activities),
                           std::clamp<Nanos>(sum.busy, 0, kLargestSize * 64),
                           as_size(sum.peak_bytes)};
    trace().totals.push_back(totals);
    source_->part->has_kernels = source_->part->has_kernels || totals.activities > 0;
    if (source_->last_uncaptured == 0) return;
    Uncaptured& gap = trace().uncaptured[source_->last_uncaptured - 1];
    gap.activities += totals.activities;
    gap.busy = std::max(gap.busy, totals.busy);
  }

  void take(const rec::Failures& sum) {
    const Index call = name(sum.name);
    trace().failures.push_back(
        {ids().process, call, static_cast<int>(sum.result), as_count(sum.count)});
  }

  void take(const rec::Device& facts) {
    const std::string uuid = text(facts.uuid);
    devices_.add(facts, text(facts.name), uuid, ids());
  }

  void take(const rec::GpuActivity& activity) {
    know_stream(activity.stream);
    add(activity);
    windows_.add_work(ids().process, make_interval(activity.start, activity.duration).end);
    source_->part->has_kernels =
        source_->part->has_kernels || activity.kind == ActivityKind::kernel;
    take(rec::Complete{{}, make_interval(activity.start, activity.duration).end});
  }

  void take(const rec::Call& call) {
    add(call);
    if (ids().lost_name != 0 && ids().name(call.name) == ids().lost_name)
      completeness_.add_nameless_call(call.start);
  }

  void take(const rec::CallTarget& target) {
    if (target.stream != 0) know_stream(target.stream);
    add(target);
  }

  void take(const rec::Range& range) { add(range); }
  void take(const rec::Memory& change) { add(change); }
  void take(const rec::Sample& sample) { add(sample); }
  void take(const rec::CallSite& site) { add(site); }
  void take(const rec::Label& label) {
    add(label);
    if (text(label.name).starts_with("aten::")) trace().framework = Framework::pytorch;
  }

  void take(const rec::Instruction& record) {
    auto& modules = trace().xla_modules;
    const auto [entry, added] = ids().xla_modules.try_emplace(record.module, size_of(modules));
    if (added) modules.emplace_back();
    const Scope scope{name(record.path), name(record.inputs), ids().frame(record.frame)};
    modules[entry->second].push_back(
        {name(record.name), builder_.scope(scope), record.is_library != 0});
  }

  void take(const rec::Suspension& when) {
    trace().suspensions.push_back(make_interval(when.start, when.duration));
  }

  void take(const rec::Labelling& when) {
    trace().labelling.push_back(make_interval(when.start, when.duration));
  }

  void take(const rec::TensorTotals& sum) {
    trace().framework = Framework::pytorch;
    const Index gpu = device(sum.device);
    const auto [entry, added] = source_->tensors.try_emplace(gpu, trace().tensors.size());
    if (added) trace().tensors.push_back({ids().process, gpu});
    source_->last_tensors = entry->second;
    trace().tensors[entry->second].states.push_back({sum.time, as_size(sum.allocated),
                                                     as_size(sum.reserved), as_size(sum.floor),
                                                     as_size(sum.requested)});
  }

  void take(const rec::TensorHolding& held) {
    if (!source_->last_tensors) return;
    trace().tensors[*source_->last_tensors].states.back().changed.push_back(
        {{ids().frame(held.frame), held.backward != 0},
         as_size(held.bytes),
         as_count(held.count),
         as_size(held.floor)});
  }

  void take(const rec::Frame& record) {
    const Index index =
        builder_.frame({ids().frame(record.parent), name(record.function), name(record.file),
                        name(record.binary), static_cast<int>(record.line)});
    ids().frames[record.id] = index;
  }

  void take(const rec::Library& library) {
    const std::string& path = text(library.name);
    const Framework found = contains(path, "libtorch")     ? Framework::pytorch
                            : contains(path, "tensorflow") ? Framework::tensorflow
                            : contains(path, "/cupy/")     ? Framework::cupy
                                                           : Framework::jax;
    // Where several are loaded, the first in this order is the likeliest to run the model.
    if (trace().framework == Framework::cuda || found < trace().framework)
      trace().framework = found;
  }

  void take(const rec::GpuReading& gpu) { devices_.add(gpu, text(gpu.uuid)); }

  void take(const rec::CpuReading& cpu) {
    trace().cpu.push_back(
        {cpu.time, static_cast<double>(cpu.cores) / 100, static_cast<double>(cpu.idle) / 100});
  }

  // Parts are stored one after another, so lost bytes are those of the source before them.
  void open_hole() {
    if (source_ != nullptr) Completeness::open_hole(*source_->part);
  }

  Level level_;
  RecordedWindows windows_;
  RecordReader reader_;
  TraceBuilder builder_;
  Completeness completeness_{builder_};
  std::optional<Outliner> outliner_;
  std::set<Index> problems_;  // by text
  std::map<rec::Field, Source> sources_;
  Source* source_ = nullptr;
  RecordedDevices devices_;
  Run run_;
  std::optional<Nanos> started_, exited_, first_attach_, planned_time_;
  bool is_sampled_ = false, asks_for_light_ = false, chooses_calls_ = false;
  Rank launcher_rank_;
  std::map<std::string, Nanos> clock_shifts_;  // by host
  Nanos first_offset_ = 0;
};

std::size_t unpacked_size(const RecordingBytes& bytes, std::size_t enough) {
  std::size_t size = 0;
  for (const RecordingBytes::Segment& segment : bytes.segments()) {
    std::string_view rest = segment.bytes;
    for (std::optional<ChunkSizes> chunk; size <= enough && (chunk = measure_front(rest));) {
      size += chunk->unpacked;
      rest.remove_prefix(chunk->stored);
    }
    // Past damage, allow for the usual ratio.
    size += 8 * rest.size();
  }
  return size;
}

Trace import_recording(const std::string& path) {
  RecordingBytes bytes;
  if (!bytes.add_file(path)) throw UserError(last_error().message() + ".");
  return read_recording(bytes);
}

}  // namespace

Trace read_recording(const RecordingBytes& bytes, std::size_t largest_held) {
  const bool outlining = unpacked_size(bytes, largest_held) > largest_held;
  GpuUuids uuids;
  RecordingReader reader(outlining, Level::traced, uuids);
  Trace traced = reader.read(bytes);
  if (!reader.has_light_level()) return traced;
  Trace light = RecordingReader(outlining, Level::light, uuids).read(bytes);
  const auto has_kernels = [](const Trace& trace) {
    return std::ranges::any_of(trace.activities, &GpuActivity::is_kernel);
  };
  if (!has_kernels(traced) && reader.asks_for_light()) return light;
  if (has_kernels(light)) traced.lead_in = std::make_shared<const Trace>(std::move(light));
  return traced;
}

const Importer kRecordingImporter{.recognises =
                                      [](std::string_view head) {
                                        return has_recording_header(head) ||
                                               kFileMagic.starts_with(head);
                                      },
                                  .extensions = {".gpuwhy"},
                                  .read_file = import_recording};

}  // namespace gpuwhy
