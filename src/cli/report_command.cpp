#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/shared_flags.hpp"
#include "cli/terminal.hpp"
#include "render/html.hpp"
#include "render/perfetto.hpp"
#include "render/report_json.hpp"
#include "render/report_text.hpp"

namespace gpuwhy {
namespace {

std::optional<Nanos> as_time(std::optional<double> seconds, const std::string& flag) {
  if (!seconds) return std::nullopt;
  if (!(*seconds >= 0 && *seconds < 1e9))
    throw UserError(flag + " takes seconds from the start of the file, 0 or more.");
  return static_cast<Nanos>(*seconds * kSecond);
}

}  // namespace

int report_command(const ReportFlags& flags) {
  const AnalysisOptions options{as_time(flags.from, "--from"), as_time(flags.to, "--to"),
                                parse_what_ifs(flags.what_if), !flags.html.empty(),
                                !flags.html.empty() || !flags.perfetto.empty()};
  check_export_path(flags.html, flags.paths);
  check_export_path(flags.perfetto, flags.paths);
  if (is_same_file(flags.html, flags.perfetto))
    throw UserError("--html and --perfetto name the same file. Give each its own.");
  const Analysed result = analyse_paths(flags.paths, options);
  if (!flags.html.empty()) {
    write_export(flags.html,
                 [&](const Append& append) { append(render_html(result.trace, result.report)); });
  }
  if (!flags.perfetto.empty()) {
    write_export(flags.perfetto, [&](const Append& append) {
      render_perfetto(result.trace, result.report, append);
    });
  }
  print_result(flags.json ? render_json(result.report)
                          : render_text(result.report, style_for(stdout)));
  return 0;
}

}  // namespace gpuwhy
