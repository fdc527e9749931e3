#include "bench/resnet/workers.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <deque>
#include <latch>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "base/injected.hpp"

namespace gpuwhy::resnet {

struct Workers::Shared {
  const Settings settings;
  const std::string cudnn_version;
  const GroupId group;
  // One GPU tunes, and the others of its model find its choices in the cache.
  std::mutex tuning;
  // NCCL can deadlock if one GPU waits in it while another allocates.
  std::latch allocated{settings.num_gpus};

  std::mutex mutex;
  Progress progress;
  std::vector<std::deque<Step>> finished;
  int threads = settings.num_gpus;
  std::condition_variable thread_ended;
  std::int64_t begun = 0, wanted = settings.num_warmup_batches + settings.timed_steps();

  template <class Change>
  void post(const Change& change) {
    const std::scoped_lock lock(mutex);
    change(progress);
    progress.last_change = monotonic_now();
  }

  bool may_begin(std::int64_t step) {
    const std::scoped_lock lock(mutex);
    if (step < wanted) begun = std::max(begun, step + 1);
    return step < wanted;
  }
};

namespace {

void tune(Workers::Shared& shared, Replica& replica, const compute::DeviceFacts& gpu) {
  const std::scoped_lock lock(shared.tuning);
  const EngineCache cache(gpu, shared.cudnn_version, shared.settings.network_model().type);
  const int fused = replica.tune(cache, [&](std::size_t done, std::size_t of) {
    shared.post([&](Progress& progress) {
      progress.was_tuned = true;
      progress.activity = fmt::format("Tuning layer {} of {}", done + 1, of);
    });
  });
  shared.post([&](Progress& progress) {
    progress.fused_convolutions = fused;
    progress.activity = "Warming up";
  });
}

// The labels are drawn anew for each step, as tf_cnn_benchmarks draws them.
void run_steps(Workers::Shared& shared, const Replica& replica, int rank) {
  const Settings& settings = shared.settings;
  const Network& network = replica.tensors().network;
  const double flop =
      network.forward_flop_per_image() * network.model.batch * (settings.forward_only ? 1 : 3);
  std::mt19937_64 random(settings.tf_random_seed + rank);
  std::vector<int> labels(network.model.batch);
  Nanos last_end = monotonic_now();
  shared.post([&](Progress& progress) { progress.ready_at = last_end; });
  for (std::int64_t step = 0; shared.may_begin(step); ++step) {
    for (int& label : labels) label = static_cast<int>(random() % (kClasses - 1));
    const Scores scores = replica.step(labels, settings.learning_rate(step));
    const Nanos end = monotonic_now();
    const Nanos duration = end - std::exchange(last_end, end);
    shared.post([&](Progress& progress) {
      shared.finished[rank].push_back({duration, scores});
      progress.work[rank] = {burn::Phase::compute, settings.precision(),
                             flop / to_seconds(duration) / 1e12, step + 1};
    });
  }
}

void serve_rank(Workers::Shared& shared, const compute::DeviceFacts& gpu, int rank) {
  const Settings& settings = shared.settings;
  const compute::Device device(gpu, compute::Stream::own);
  std::optional<Communicator> others;
  if (settings.num_gpus > 1) others.emplace(device, shared.group, rank, settings.num_gpus);
  Replica replica(device, settings, settings.network_model());
  tune(shared, replica, gpu);
  shared.allocated.arrive_and_wait();
  replica.capture(others ? &*others : nullptr);
  replica.draw(rank);
  run_steps(shared, replica, rank);
  shared.post([&](Progress& progress) { progress.work[rank].phase = burn::Phase::done; });
}

}  // namespace

Workers::Workers(const Settings& settings, const std::vector<compute::DeviceFacts>& gpus,
                 const std::string& cudnn_version)
    : shared_(new Shared{settings, cudnn_version, gpus.size() > 1 ? new_group() : GroupId{}}) {
  shared_->progress.work.resize(gpus.size());
  shared_->finished.resize(gpus.size());
  const SignalsBlocked blocked;
  for (int rank = 0; rank < std::ssize(gpus); ++rank) {
    std::thread([shared = shared_, gpu = gpus[rank], rank] {
      const auto fail = [&](const std::exception& error, bool is_refusal) {
        shared->post([&](Progress& progress) {
          progress.work[rank].phase = burn::Phase::done;
          (is_refusal ? progress.refusal : progress.work[rank].failure) = error.what();
        });
      };
      try {
        serve_rank(*shared, gpu, rank);
      } catch (const compute::CudaError& error) {
        fail(error, false);
      } catch (const std::exception& error) {
        fail(error, true);
      }
      shared->post([&](Progress&) { --shared->threads; });
      shared->thread_ended.notify_all();
    }).detach();
  }
}

Progress Workers::collect(std::vector<Step>& steps) {
  const std::scoped_lock lock(shared_->mutex);
  auto& finished = shared_->finished;
  const auto ranks = static_cast<double>(finished.size());
  while (std::ranges::none_of(finished, &std::deque<Step>::empty)) {
    Step& whole = steps.emplace_back(Step{finished.front().front().duration});
    for (std::deque<Step>& own : finished) {
      whole.scores.loss += own.front().scores.loss / ranks;
      whole.scores.top_1 += own.front().scores.top_1 / ranks;
      whole.scores.top_5 += own.front().scores.top_5 / ranks;
      own.pop_front();
    }
  }
  return shared_->progress;
}

bool Workers::join(Nanos limit) {
  stop();
  std::unique_lock lock(shared_->mutex);
  return shared_->thread_ended.wait_for(lock, std::chrono::nanoseconds(limit),
                                        [&] { return shared_->threads == 0; });
}

void Workers::stop() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->wanted = shared_->begun;
}

}  // namespace gpuwhy::resnet
