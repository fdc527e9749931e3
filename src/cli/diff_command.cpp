#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/shared_flags.hpp"
#include "cli/terminal.hpp"
#include "render/comparison_views.hpp"

namespace gpuwhy {

int diff_command(const DiffFlags& flags) {
  const auto limit = flags.fail_over;
  if (limit && !(*limit >= 0 && *limit < 1e9))
    throw UserError("--fail-over takes a percent, 0 or more.");
  const Report before = analyse_paths({flags.before}, {.keep_stalls = false}).report;
  const Report after = analyse_paths({flags.after}, {.keep_stalls = false}).report;
  const Comparison comparison = compare(before, after);
  print_result(flags.json ? render_json(comparison, limit)
                          : render_text(comparison, limit, style_for(stdout)));
  return comparison.exceeds(limit) ? kCheckFailed : 0;
}

}  // namespace gpuwhy
