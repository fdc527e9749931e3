#include "profiler/trace/recorded_events.hpp"

namespace gpuwhy {

Index SourceIds::name(rec::TextId id) const {
  if (id == 0) return 0;
  const auto found = texts.find(id);
  return found != texts.end() ? found->second : lost_name;
}

Index SourceIds::frame(rec::Field id) const {
  const auto found = frames.find(id);
  return found != frames.end() ? found->second : kNone;
}

Nanos SourceIds::shifted(Nanos time) const { return bounded(bounded(time) + clock_shift); }

void add_event(const rec::GpuActivity& record, const SourceIds& ids, TraceBuilder& builder) {
  const GpuActivity activity{
      make_interval(record.start, record.duration),
      at_most(record.kind, ActivityKind::between_devices, ActivityKind::on_device),
      at_most(record.host_memory, HostMemory::managed, HostMemory::unknown),
      std::clamp<rec::Field>(record.size, 0, kLargestSize),
      ids.name(record.name),
      ids.devices.at(record.device),
      ids.streams.at(record.stream)};
  builder.add(activity, {ids.process, record.correlation});
}

void add_event(const rec::Call& record, const SourceIds& ids, TraceBuilder& builder) {
  builder.add(Call{make_interval(record.start, record.duration), ids.name(record.name),
                   ids.threads.at(record.thread), static_cast<int>(record.result)},
              {ids.process, record.correlation});
}

void add_event(const rec::CallTarget& record, const SourceIds& ids, TraceBuilder& builder) {
  builder.add(TraceBuilder::Target{{ids.process, record.correlation},
                                   record.stream != 0 ? ids.streams.at(record.stream) : kNone,
                                   record.event});
}

void add_event(const rec::CallSite& record, const SourceIds& ids, TraceBuilder& builder) {
  builder.set_site({ids.process, record.correlation}, ids.frame(record.frame));
}

void add_event(const rec::Label& record, const SourceIds& ids, TraceBuilder& builder) {
  const auto module = ids.xla_modules.find(record.module);
  builder.set_scope(
      {ids.process, record.correlation},
      {ids.name(record.name), ids.name(record.inputs), ids.frame(record.frame),
       record.backward != 0, module != ids.xla_modules.end() ? module->second : kNone},
      static_cast<Index>(record.invocation));
}

void add_event(const rec::Range& record, const SourceIds& ids, TraceBuilder& builder) {
  builder.trace().ranges.push_back({make_interval(record.start, record.duration),
                                    ids.name(record.name), ids.threads.at(record.thread)});
}

void add_event(const rec::Sample& record, const SourceIds& ids, TraceBuilder& builder) {
  builder.trace().samples.push_back(
      {make_interval(record.time, period_of(record)), ids.threads.at(record.thread),
       ids.frame(record.frame),
       at_most(record.state, ThreadState::runnable, ThreadState::unknown)});
}

void add_event(const rec::Memory& record, const SourceIds& ids, TraceBuilder& builder) {
  builder.add(MemoryChange{record.time, std::clamp(record.bytes, -kLargestSize, kLargestSize),
                           record.address, ids.process, ids.devices.at(record.device)},
              {ids.process, record.correlation});
}

}  // namespace gpuwhy
