#include "profiler/recorder/cupti/activity_reader.hpp"

#include <unistd.h>

#include <limits>

#include "profiler/recorder/cupti/activity_decoder.hpp"

namespace gpuwhy::recorder {

ActivityReader::Outcome ActivityReader::read(const Source& source,
                                             std::span<const CUpti_ActivityAPI> calls) {
  const auto [full, complete] = buffers_.take_full();
  for (const BufferPool::Buffer& buffer : full) {
    decode(source, &buffer, calls);
    buffers_.recycle(buffer);
  }
  if (!calls.empty()) decode(source, nullptr, calls);
  return {.has_read_buffers = !full.empty(), .is_drained = complete};
}

void ActivityReader::discard() {
  for (const BufferPool::Buffer& buffer : buffers_.take_full().full) buffers_.recycle(buffer);
}

void ActivityReader::decode(const Source& source, const BufferPool::Buffer* buffer,
                            std::span<const CUpti_ActivityAPI>& calls) {
  const pid_t this_thread = gettid();
  std::vector<pid_t> launchers;
  std::vector<Labeller::Kernel> kernels;
  journal_.write([&](RecordWriter& out) {
    ActivityDecoder decoder(source.runtime, source.driver, this_thread, journal_.windows(), out);
    CUpti_Activity* record = nullptr;
    // In step with their work, so that a capture window that fills holds both.
    const auto decode_calls_until = [&](Nanos time) {
      for (; !calls.empty() && decoder.last_call() <= time; calls = calls.subspan(1))
        decoder.decode(reinterpret_cast<const CUpti_Activity&>(calls.front()));
    };
    while (buffer != nullptr && buffer->used > 0 &&
           source.cupti.cuptiActivityGetNextRecord(buffer->bytes, buffer->used, &record) ==
               CUPTI_SUCCESS) {
      decoder.decode(*record);
      decode_calls_until(decoder.last_work());
    }
    if (buffer == nullptr) decode_calls_until(std::numeric_limits<Nanos>::max());
    decoder.finish();
    launchers = decoder.launchers();
    kernels = decoder.take_kernels();
    activities_ += decoder.activities();
    last_call_ = std::max(last_call_, decoder.last_call());
    last_work_ = std::max(last_work_, decoder.last_work());
  });
  labeller_.add_kernels(kernels);
  for (const pid_t thread : launchers) sampler_.watch(thread);
}

}  // namespace gpuwhy::recorder
