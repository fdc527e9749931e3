#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/page.hpp"
#include "base/text.hpp"

namespace gpuwhy {
namespace {

constexpr Nanos kPeriod = 200 * kMillisecond;
constexpr int kLineWidth = 39;
constexpr std::uintmax_t kLargeInput = 32 << 20;

}  // namespace

ProgressBar::ProgressBar(std::uintmax_t total_bytes)
    : total_(total_bytes),
      next_drawing_(total_bytes >= kLargeInput ? 0 : monotonic_now() + kPeriod),
      on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fprintf(stderr, "\r%*s\r", kLineWidth, "");
}

void ProgressBar::advance(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  done_ += bytes;
  // A pipe has no size.
  const bool all_read = total_ > 0 && done_ >= total_;
  if (!on_terminal_ || (monotonic_now() < next_drawing_ && !(all_read && drawn_))) return;
  next_drawing_ = monotonic_now() + kPeriod;
  drawn_ = true;
  const double part = share(static_cast<double>(done_), static_cast<double>(total_));
  const std::string line =
      all_read      ? "Analysing"
      : total_ == 0 ? "Reading " + format_bytes(static_cast<double>(done_))
                    : fmt::format("Reading {:>4} {}", format_percent(part), bar(part, 20));
  std::fputs(fmt::format("\r{:<{}}", line, kLineWidth).c_str(), stderr);
}

}  // namespace gpuwhy
