// Moves what CUPTI has reported into the journal. The program's threads only hand over full
// buffers; the writer thread decodes them.
#pragma once

#include <span>

#include "profiler/recorder/cupti/api_table.hpp"
#include "profiler/recorder/cupti/buffer_pool.hpp"
#include "profiler/recorder/journal.hpp"
#include "profiler/recorder/labeller.hpp"
#include "profiler/recorder/stacks/sampler.hpp"

namespace gpuwhy::recorder {

class ActivityReader {
 public:
  struct Source {
    const Cupti& cupti;
    const ApiTable& runtime;
    const ApiTable& driver;
  };
  struct Outcome {
    bool has_read_buffers = false;
    bool is_drained = true;  // CUPTI holds no other buffer
  };

  ActivityReader(Journal& journal, Sampler& sampler, Labeller& labeller)
      : journal_(journal), sampler_(sampler), labeller_(labeller) {}

  BufferPool& buffers() { return buffers_; }
  // `calls` are those that callbacks logged, where CUPTI has no records of them.
  Outcome read(const Source& source, std::span<const CUpti_ActivityAPI> calls);
  // Drops the full buffers unread.
  void discard();

  std::int64_t activities() const { return activities_; }
  Nanos last_call() const { return last_call_; }
  Nanos last_work() const { return last_work_; }

 private:
  // Takes from `calls` those that belong with the buffer, or all if there is no buffer.
  void decode(const Source& source, const BufferPool::Buffer* buffer,
              std::span<const CUpti_ActivityAPI>& calls);

  Journal& journal_;
  Sampler& sampler_;
  Labeller& labeller_;
  BufferPool buffers_;
  std::int64_t activities_ = 0;
  Nanos last_call_ = 0, last_work_ = 0;
};

}  // namespace gpuwhy::recorder
