// Turns a period into steps. Its mark may lie in mid-step, so each unbroken run of spans is moved
// until it ends where the pattern does:
//
//   launches   A B C   A B C   A B C   X Y
//   mark B       [B C  A][B C  A]
//   steps     [A B C] [A B C] [A B C]
#include <unordered_map>

#include "profiler/analysis/phases/periods.hpp"

namespace gpuwhy {
namespace {

// The spans that have the usual kernels, as runs of marks.
std::vector<std::vector<Index>> runs_of_like_spans(const LaunchSequence& sequence,
                                                   const std::vector<Positions>& spans,
                                                   const StepSizes& sizes) {
  // The commonest with the usual size. Among equals the last, as the first may be warming up.
  std::unordered_map<std::uint64_t, Index> repeats;
  Index most = 0;
  Positions model;
  for (const Positions& span : spans) {
    const LaunchTotals step = sequence.over(span);
    if (step.kernels != sizes.usual || ++repeats[step.content] < most) continue;
    most = repeats[step.content];
    model = span;
  }
  const std::vector<Index> names = sequence.names_in(model);
  const std::uint64_t content = sequence.over(model).content;
  std::vector<std::vector<Index>> runs;
  for (const Positions& span : spans) {
    const LaunchTotals step = sequence.over(span);
    if (step.content != content && (step.kernels < sizes.least || step.kernels > sizes.most ||
                                    similarity(sequence.names_in(span), names) < kSameKind))
      continue;
    if (runs.empty() || runs.back().back() != span.from) runs.push_back({span.from});
    runs.back().push_back(span.to);
  }
  return runs;
}

// How many of the kernels after a run's last mark still belong to its last step.
Index kernels_left_in_step(const LaunchSequence& sequence, const Positions& last_span, Index end,
                           Index usual) {
  const Index first = sequence.before(last_span.to).kernels;
  const Index rest = sequence.kernels_in({last_span.to, end});
  const Index period = sequence.kernels_in(last_span);
  Index count = 0;
  while (count < std::min(rest, usual) &&
         sequence.kernel(first + count).name == sequence.kernel(first + count - period).name)
    ++count;
  return count;
}

// How many actions after a step's last kernel it takes to read its results back.
Index trailing_actions(const LaunchSequence& sequence, Index position) {
  Index count = 0;
  for (Index at = position; at < sequence.size() && sequence.kernels_in({at, at + 1}) == 0 &&
                            sequence.action(at).start < sequence.before(at).done + kLongestDispatch;
       ++at) {
    const GpuActivity* copy = sequence.graph().transfer_of(sequence.action(at));
    if (copy != nullptr && copy->kind == ActivityKind::to_host) count = at + 1 - position;
  }
  return count;
}

// `room` is all that the run may take up.
void add_steps(const LaunchSequence& sequence, const std::vector<Index>& marks,
               const Positions& room, Index usual, std::vector<Positions>& steps) {
  Index shift =
      kernels_left_in_step(sequence, {marks[marks.size() - 2], marks.back()}, room.to, usual);
  std::vector<Index> ends;  // as numbers of kernels
  const Index last_end = sequence.before(marks.back()).kernels + shift;
  // The shorter way round, since steps may vary in length.
  const bool backwards = 2 * shift > usual;
  if (backwards) shift -= usual;
  const Index first_kernel = sequence.before(room.from).kernels;
  const Index first_end = sequence.before(marks.front()).kernels + shift;
  if (!backwards && first_end - usual >= first_kernel) ends.push_back(first_end - usual);
  for (const Index mark : marks) {
    const Index end = sequence.before(mark).kernels + shift;
    if (end >= first_kernel) ends.push_back(end);
  }
  if (backwards) ends.push_back(last_end);

  const Index trailing =
      trailing_actions(sequence, sequence.position_after(ends[(ends.size() - 1) / 2]));
  const std::vector<Index> names = sequence.names_in({marks[0], marks[1]});
  Index from = kNone;
  for (const Index end : ends) {
    const Index next_launch = sequence.position_after(end + 1) - 1;
    const Index after = sequence.position_after(end);
    const Index cut = end == first_kernel
                          ? room.from
                          : std::clamp(std::min(after + trailing, std::max(after, next_launch)),
                                       room.from, room.to);
    // What comes before the first mark may be another loop's.
    const bool belongs =
        from >= marks.front() ||
        (from != kNone && similarity(sequence.names_in({from, cut}), names) >= kSameKind / 2);
    if (belongs && cut > from) steps.push_back({from, cut});
    from = std::max(from, cut);
  }
}

}  // namespace

std::optional<Loop> periodic_steps(const LaunchSequence& sequence, const Stretches& stretches) {
  const auto period = find_period(sequence, stretches);
  if (!period) return std::nullopt;
  const StepSizes sizes(sequence, period->spans);
  const auto runs = runs_of_like_spans(sequence, period->spans, sizes);
  Loop loop{.steps = {.only_kernels_mark = period->only_kernels_mark,
                      .may_be_inner_loop = period->may_be_inner_loop}};
  for (std::size_t i = 0; i < runs.size(); ++i) {
    Positions room = *std::ranges::upper_bound(stretches, runs[i].front(), {}, &Positions::to);
    if (!loop.launches.empty()) room.from = std::max(room.from, loop.launches.back().to);
    if (i + 1 < runs.size()) room.to = std::min(room.to, runs[i + 1].front());
    add_steps(sequence, runs[i], room, sizes.usual, loop.launches);
  }
  // Work that comes once after each epoch, say, is no loop of its own.
  Index followed = 0;
  for (std::size_t i = 1; i < loop.launches.size(); ++i)
    followed += loop.launches[i - 1].to == loop.launches[i].from ? 1 : 0;
  return size_of(loop.launches) >= kFewestSteps && 2 * followed >= size_of(loop.launches)
             ? std::optional(loop)
             : std::nullopt;
}

}  // namespace gpuwhy
