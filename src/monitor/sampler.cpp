#include "monitor/sampler.hpp"

#include <thread>

namespace gpuwhy {

Sampler::Sampler(std::shared_ptr<Nvml> nvml, SurveyRequest request, Nanos period,
                 std::function<void(Survey)> receive) {
  std::thread([nvml = std::move(nvml), request = std::move(request), period,
               receive = std::move(receive), stop = stop_.get_token()] {
    std::optional<std::string> cuda_version;
    while (!stop.stop_requested()) {
      const Nanos start = monotonic_now();
      Survey survey = take_survey(*nvml, request);
      if (!cuda_version) cuda_version = Nvml::cuda_version();
      survey.cuda_version = cuda_version;
      receive(std::move(survey));
      std::this_thread::sleep_for(std::chrono::nanoseconds(start + period - monotonic_now()));
    }
  }).detach();
}

Nanos parse_period(std::string_view typed, std::string_view flag) {
  const Nanos period = parse_time(typed, flag);
  if (period < 200 * kMillisecond || period > 60 * kSecond) {
    throw UserError(std::string(flag) + " takes a time from 200ms to 60s.");
  }
  return period;
}

}  // namespace gpuwhy
