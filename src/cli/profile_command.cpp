#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/files.hpp"
#include "cli/terminal.hpp"
#include "profile/record_run.hpp"
#include "render/html.hpp"
#include "render/report_text.hpp"

namespace gpuwhy {
namespace {

void report_on(const std::string& recording, const AnalysisOptions& options,
               const std::string& html) {
  const Analysed result = analyse_path(recording, options);
  const std::string text =
      "\n" + render_text(result.report, style_for(stderr)) + "\nSee it again: gpuwhy report " +
      printable(shell_quote((recording.starts_with('-') ? "./" : "") + recording)) + "\n";
  std::fputs(text.c_str(), stderr);
  if (!html.empty()) {
    write_export(html,
                 [&](const Append& append) { append(render_html(result.trace, result.report)); });
  }
}

}  // namespace

int profile_command(const ProfileFlags& flags) {
  if (flags.command.empty())
    throw UserError("name a program to run, as in: gpuwhy profile python train.py");
  const AnalysisOptions options{.other_gpus = parse_what_ifs(flags.what_if),
                                .speed_curve = !flags.html.empty()};
  check_export_path(flags.html, flags.output);
  const RecordedRun run = record_run({flags.command, flags.output, flags.force, complain});
  // The program has run, so its status stands whatever happens to the report.
  try {
    if (!run.recording.empty()) report_on(run.recording, options, flags.html);
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return end_like(run.status);
}

}  // namespace gpuwhy
