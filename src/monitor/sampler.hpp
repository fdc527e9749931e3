#pragma once

#include <functional>
#include <stop_token>

#include "monitor/survey.hpp"

namespace gpuwhy {

// Takes a survey every `period`, on a thread of its own, and hands it to `receive` there.
// The thread is left to end by itself, since /proc or the driver may hold it. So `receive` must own
// what it uses.
class Sampler {
 public:
  Sampler(std::shared_ptr<Nvml> nvml, SurveyRequest request, Nanos period,
          std::function<void(Survey)> receive);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler() { stop_.request_stop(); }

 private:
  std::stop_source stop_;
};

// From what a user typed after `flag`. Throws UserError.
Nanos parse_period(std::string_view typed, std::string_view flag);

}  // namespace gpuwhy
