#include "trace/recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "format/reader.hpp"
#include "trace/builder.hpp"

namespace gpuwhy {
namespace {

// Measured by benchmarks/overhead.py.
constexpr ProfilerCost kRecorderCost{.share = 0.19, .limit = 4 * kMicrosecond};
// Tracing that begins in mid-run takes in the whole API. Measured by benchmarks/sampling.py.
constexpr ProfilerCost kCostAfterGap{.share = 0.37, .limit = 8 * kMicrosecond};

template <class Enum>
Enum at_most(Enum value, Enum last, Enum otherwise) {
  return value >= Enum{} && value <= last ? value : otherwise;
}

std::optional<double> reading(rec::Field stored, double unit = 1) {
  if (stored <= 0) return std::nullopt;
  return static_cast<double>(stored - 1) * unit;
}

std::optional<std::int64_t> if_known(rec::Field value) {
  return value > 0 ? std::optional(value) : std::nullopt;
}

Nanos bounded(Nanos time) { return make_interval(time, 0).start; }

// One process, or gpuwhy itself.
struct Source {
  Index process = 0;
  std::string label = "A process";
  std::unordered_map<rec::TextId, Index> texts;
  std::unordered_map<rec::Field, Index> frames;
  std::map<rec::Field, Index> devices;
  bool attached = false;
  bool ended = false;
  std::optional<Nanos> stopped_at;
  Nanos whole_until = 0;
  // A chunk is missing from here on, until a whole one has followed.
  std::optional<Nanos> hole_from;
  std::string host;
  Nanos clock_shift = 0;  // onto the first host's clock
  std::optional<Excerpt> open_excerpt;
  std::optional<Nanos> traced_until;
};

class RecordingReader {
 public:
  RecordingReader() {
    reader_.on_source = [this](rec::Field id) {
      const auto process = static_cast<Index>(sources_.size());
      source_ = &sources_.try_emplace(id, Source{.process = process}).first->second;
    };
    reader_.on_text = [this](rec::TextId id, auto text) {
      source_->texts[id] = builder_.name(text);
    };
    handle<rec::Launch, rec::Exit, rec::Process, rec::Attach, rec::End, rec::Problem, rec::Loss,
           rec::Device, rec::Operation, rec::Call, rec::CallTarget, rec::Range, rec::Memory,
           rec::Complete, rec::Frame, rec::Sample, rec::CallSite, rec::Library, rec::GpuReading,
           rec::CpuReading, rec::Tracing, rec::Leave, rec::Diagnosis>();
  }

  Trace read(std::string_view bytes) {
    std::size_t malformed = 0;
    ChunkDamage damage = for_each_chunk(
        bytes,
        [&](std::string_view stored, std::string_view payload) {
          if (reader_.read(payload)) return close_hole();
          malformed += stored.size();
          open_hole();
        },
        [&] { open_hole(); });
    damage.skipped_bytes += malformed;
    if (sources_.empty()) {
      throw UserError(
          "it is cut off or damaged, and no part of it is whole. Copy it again, or "
          "record the program again.");
    }
    report_losses(damage);
    for (auto& [uuid, readings] : readings_) {
      if (devices_.contains(uuid)) trace().devices[devices_[uuid]].readings = std::move(readings);
    }
    const auto end = end_of_whole_data();
    if (started_ && (exited_ || end)) {
      run_.wall_time = make_interval(exited_ ? *exited_ : *end, 0).start - *started_;
    }
    run_.outlasted_plan = planned_time_ && run_.wall_time > *planned_time_;
    trace().run = run_;
    if (trace().ranks.empty()) trace().ranks[0] = launcher_rank_;
    close_excerpts();
    trace().covers_start = true;
    trace().profiler_cost = has_gaps_ ? kCostAfterGap : kRecorderCost;
    trace().stacks_are_sampled = true;
    if (holes_.empty() && !nameless_from_) return builder_.finish(started_, end);
    const Interval whole = longest_whole_stretch(end.value_or(0));
    trace().covers_start = whole.start == started_;
    return builder_.finish(whole.start, whole.end, started_);
  }

 private:
  template <class... Records>
  void handle() {
    (reader_.on<Records>([this](const Records& record) { take(on_common_clock(record)); }), ...);
  }

  template <class Record>
  Record on_common_clock(Record record) {
    if constexpr (requires { record.wall_clock_offset; })
      set_clock(text(record.host), record.wall_clock_offset);
    if constexpr (requires { record.time; })
      record.time = bounded(bounded(record.time) + source_->clock_shift);
    if constexpr (requires { record.start; })
      record.start = bounded(bounded(record.start) + source_->clock_shift);
    return record;
  }

  // Each host has its own monotonic clock. Their wall clocks bring them roughly together.
  void set_clock(const std::string& host, Nanos wall_clock_offset) {
    source_->host = host;
    if (wall_clock_offset == 0) return;
    if (clock_shifts_.empty()) first_offset_ = bounded(wall_clock_offset);
    source_->clock_shift =
        clock_shifts_.try_emplace(host, bounded(wall_clock_offset) - first_offset_).first->second;
  }

  Rank rank_of(rec::Field number, rec::Field world_size) const {
    return world_size > 0 ? Rank{number, world_size, source_->host} : Rank{.host = source_->host};
  }

  Trace& trace() { return builder_.trace(); }
  Correlation correlation(rec::Field id) const { return {source_->process, id}; }
  Index thread(rec::Field id) { return builder_.thread(source_->process, id); }
  Index stream(rec::Field id) { return builder_.stream(source_->process, 0, id); }
  const std::string& text(rec::TextId id) {
    const Index index = name(id);
    return trace().names[index];
  }

  Index name(rec::TextId id) {
    if (id == 0) return 0;
    const auto found = source_->texts.find(id);
    return found != source_->texts.end() ? found->second : builder_.name("(name lost)");
  }

  Index frame(rec::Field id) const {
    const auto found = source_->frames.find(id);
    return found != source_->frames.end() ? found->second : kNone;
  }

  // Processes number the GPUs differently, so the UUID tells them apart.
  Index device(rec::Field ordinal, const std::string& uuid = {}) {
    if (source_->devices.contains(ordinal)) return source_->devices[ordinal];
    const auto [entry, added] = devices_.try_emplace(uuid.empty() ? std::to_string(ordinal) : uuid,
                                                     size_of(trace().devices));
    if (added) trace().devices.push_back({.number = ordinal});
    return source_->devices[ordinal] = entry->second;
  }

  void take(const rec::Launch& launch) {
    started_ = make_interval(launch.time, 0).start;
    run_.command = text(launch.command);
    run_.host = text(launch.host);
    launcher_rank_ = rank_of(launch.rank, launch.world_size);
    if (launch.duration > 0) planned_time_ = bounded(launch.delay) + bounded(launch.duration);
    has_gaps_ = has_gaps_ || launch.delay > 0 || launch.sample != 0;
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
    run_.went_on = true;
  }

  void take(const rec::Tracing& tracing) {
    if (tracing.change != rec::TracingChange::off) {
      const bool from_start = tracing.change == rec::TracingChange::on_from_start;
      has_gaps_ = has_gaps_ || !from_start;
      source_->open_excerpt = {{tracing.time, tracing.time}, source_->process, from_start};
      source_->traced_until.reset();
    } else if (auto excerpt = std::exchange(source_->open_excerpt, std::nullopt)) {
      excerpt->end = std::max(excerpt->start, tracing.time);
      excerpts_.push_back(*excerpt);
      source_->traced_until = tracing.time;
    }
  }

  void close_excerpts() {
    if (!has_gaps_) return;
    for (const auto& [id, source] : sources_) {
      if (!source.open_excerpt) continue;
      excerpts_.push_back(*source.open_excerpt);
      excerpts_.back().end =
          std::max(source.open_excerpt->start, source.stopped_at.value_or(source.whole_until));
      excerpts_.back().to_exit = true;
    }
    trace().excerpts = excerpts_;
  }

  void take(const rec::Process& process) {
    source_->label = fmt::format("{} (process {})", text(process.name), process.pid);
  }

  void take(const rec::Attach& attach) {
    source_->attached = true;
    trace().ranks[source_->process] = rank_of(attach.rank, attach.world_size);
    ++run_.cuda_processes;
    first_attach_ = std::min(first_attach_.value_or(attach.time), attach.time);
    take(rec::Complete{{}, attach.time});
  }

  void take(const rec::Complete& complete) {
    source_->whole_until = std::max(source_->whole_until, complete.time);
  }

  void take(const rec::End& end) {
    source_->ended = true;
    take(rec::Complete{{}, end.time});
  }

  void take(const rec::Problem& problem) {
    const auto kind = at_most(problem.kind, ProblemKind::no_stacks, ProblemKind::note);
    if (kind == ProblemKind::stopped) source_->stopped_at = problem.time;
    if (kind == ProblemKind::stopped || kind == ProblemKind::not_recorded)
      trace().incomplete = true;
    const std::string reason = text(problem.text);
    if (std::ranges::find(trace().problems, reason, &Problem::text) == trace().problems.end()) {
      trace().problems.push_back({kind, reason});
    }
  }

  void take(const rec::Loss& loss) { lost_ += std::clamp<rec::Field>(loss.events, 0, 1 << 30); }

  void take(const rec::Device& facts) {
    const Index index = device(facts.ordinal, text(facts.uuid));
    Device& known = trace().devices[index];
    known.name = text(facts.name);
    known.multiprocessors = if_known(facts.multiprocessors);
    known.memory_bytes = if_known(facts.memory_bytes);
    known.compute_major = if_known(facts.compute_major);
  }

  void take(const rec::Operation& record) {
    const Operation operation{
        make_interval(record.start, record.duration),
        at_most(record.kind, OperationKind::between_devices, OperationKind::on_device),
        at_most(record.host_memory, HostMemory::pinned, HostMemory::unknown),
        std::clamp<rec::Field>(record.size, 0, kLargestSize),
        name(record.name),
        device(record.device),
        stream(record.stream)};
    builder_.add(operation, correlation(record.correlation));
    take(rec::Complete{{}, operation.end});
  }

  void take(const rec::Call& call) {
    // Without its name, a wait would pass for the host's own work.
    if (call.name != 0 && !source_->texts.contains(call.name)) {
      nameless_from_ = std::min(nameless_from_.value_or(call.start), call.start);
    }
    builder_.add(Call{make_interval(call.start, call.duration), name(call.name),
                      thread(call.thread), static_cast<int>(call.result)},
                 correlation(call.correlation));
  }

  void take(const rec::CallTarget& target) {
    builder_.add(TraceBuilder::Target{correlation(target.correlation),
                                      target.stream != 0 ? stream(target.stream) : kNone,
                                      target.event});
  }

  void take(const rec::Range& range) {
    trace().ranges.push_back(
        {make_interval(range.start, range.duration), name(range.name), thread(range.thread)});
  }

  void take(const rec::Memory& change) {
    builder_.add(MemoryChange{change.time, std::clamp(change.bytes, -kLargestSize, kLargestSize),
                              change.address, source_->process, device(change.device)},
                 correlation(change.correlation));
  }

  void take(const rec::Frame& record) {
    const Index index =
        builder_.frame({frame(record.parent), name(record.function), name(record.file),
                        name(record.binary), static_cast<int>(record.line)});
    source_->frames[record.id] = index;
  }

  void take(const rec::Sample& sample) {
    const Nanos period = std::clamp<rec::Field>(sample.period, 1, 1'000'000) * kMicrosecond;
    trace().samples.push_back({make_interval(sample.time, period), thread(sample.thread),
                               frame(sample.frame),
                               at_most(sample.state, ThreadState::runnable, ThreadState::unknown)});
  }

  void take(const rec::CallSite& site) {
    builder_.set_site(correlation(site.correlation), frame(site.frame));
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

  void take(const rec::GpuReading& gpu) {
    readings_[text(gpu.uuid)].push_back(
        {gpu.time, reading(gpu.celsius), reading(gpu.milliwatts, 1e-3), reading(gpu.clock_mhz),
         reading(gpu.memory_used), reading(gpu.processes),
         gpu.throttle_reasons > 0 ? std::optional<std::uint64_t>(gpu.throttle_reasons - 1)
                                  : std::nullopt,
         reading(gpu.sm_active, 0.01), reading(gpu.tensor_active, 0.01),
         reading(gpu.dram_active, 0.01), reading(gpu.fp32_active, 0.01)});
  }

  void take(const rec::CpuReading& cpu) {
    trace().cpu.push_back(
        {cpu.time, static_cast<double>(cpu.cores) / 100, static_cast<double>(cpu.idle) / 100});
  }

  // Parts are stored one after another, so lost bytes are those of the source before them.
  void open_hole() {
    if (source_ != nullptr && source_->attached && !source_->ended && !source_->hole_from) {
      source_->hole_from = source_->whole_until;
    }
  }

  void close_hole() {
    if (!source_->hole_from || source_->whole_until == *source_->hole_from) return;
    holes_.push_back({*source_->hole_from, source_->whole_until});
    source_->hole_from.reset();
  }

  Interval longest_whole_stretch(Nanos end) {
    end = bounded(std::min(end, nameless_from_.value_or(end)));
    holes_.push_back({end, end});
    std::ranges::sort(holes_, {}, &Interval::start);
    Nanos from = started_.value_or(bounded(first_attach_.value_or(end)));
    Interval longest{from, from};
    for (const Interval& hole : holes_) {
      const Interval whole{from, std::min(bounded(hole.start), end)};
      if (whole.duration() > longest.duration()) longest = whole;
      from = std::max(from, bounded(hole.end));
    }
    return longest;
  }

  void report_losses(const ChunkDamage& damage) {
    const auto lose = [&](std::string warning) {
      builder_.warn(std::move(warning));
      trace().incomplete = true;
    };
    if (damage.skipped_bytes > 0) {
      trace().cut_short = true;
      lose(fmt::format("The file is {}: {} could not be read. The report covers what is whole.",
                       damage.cut_off ? "cut off" : "damaged",
                       format_bytes(static_cast<double>(damage.skipped_bytes))));
    }
    if (lost_ > 0) {
      lose(fmt::format("CUPTI dropped {}, so the GPU may look idler than it was.",
                       count_of(lost_, "event")));
    }
    if (!exited_) {
      lose(
          "The recording has no end: the program still runs, gpuwhy was killed, or the file is cut "
          "off.");
    }
  }

  // The latest time up to which some CUDA process is known to be whole.
  std::optional<Nanos> end_of_whole_data() {
    std::optional<Nanos> end;
    std::vector<std::string> unfinished;
    for (const auto& [id, source] : sources_) {
      if (!source.attached) continue;
      const Nanos whole = source.stopped_at.value_or(source.whole_until);
      end = std::max(
          end,
          std::optional(has_gaps_ ? whole : std::min(whole, source.traced_until.value_or(whole))));
      if (source.ended) continue;
      unfinished.push_back(source.label);
      if (source.whole_until + 2 * kSecond < exited_.value_or(0)) trace().incomplete = true;
    }
    if (!unfinished.empty() && exited_) {
      builder_.warn(fmt::format(
          "{}{} did not close its recording (a signal, _exit or a full disk), so its last moments "
          "are "
          "missing.",
          unfinished.front(),
          unfinished.size() > 1 ? fmt::format(", like {} more,", unfinished.size() - 1) : ""));
    }
    return end ? end : exited_;
  }

  RecordReader reader_;
  TraceBuilder builder_;
  std::map<rec::Field, Source> sources_;
  Source* source_ = nullptr;
  std::map<std::string, Index> devices_;
  std::map<std::string, std::vector<GpuReading>> readings_;
  Run run_;
  std::optional<Nanos> started_, exited_, first_attach_, nameless_from_, planned_time_;
  std::vector<Interval> holes_;
  std::vector<Excerpt> excerpts_;
  bool has_gaps_ = false;
  Rank launcher_rank_;
  std::map<std::string, Nanos> clock_shifts_;  // by host
  Nanos first_offset_ = 0;
  std::int64_t lost_ = 0;
};

}  // namespace

Trace read_recording(std::string_view bytes) { return RecordingReader().read(bytes); }

}  // namespace gpuwhy
