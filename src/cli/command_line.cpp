#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "launch/program.hpp"

namespace gpuwhy {
namespace {

void add_shared_flags(CLI::App& command, std::string& html, std::vector<std::string>& what_if) {
  command.add_option("--html", html, "Also write the report as one web page")->type_name("FILE");
  command
      .add_option("--what-if", what_if, "Predict the time on a faster GPU (4x) or on a card (H200)")
      ->type_name("FACTOR|CARD")
      ->allow_extra_args(false);
}

CLI::App* add_profile(CLI::App& app, ProfileFlags& flags) {
  auto* command = app.add_subcommand("profile", "Run a program, record it, and say why it is slow");
  command->add_option("-o,--output", flags.output, "Where to save the recording")
      ->type_name("FILE|FOLDER");
  command->add_option("--delay", flags.delay, "Start recording after this long, such as 90s or 5m")
      ->type_name("TIME");
  command
      ->add_option("--duration", flags.duration,
                   "Record this long, then report while the program goes on")
      ->type_name("TIME");
  command->add_flag("--sample", flags.sample, "Record short windows across a job of any length");
  command->add_flag("-f,--force", flags.force, "Replace that file if it exists");
  add_shared_flags(*command, flags.html, flags.what_if);
  command->footer("After the options comes the program to run: gpuwhy profile python train.py");
  return command;
}

CLI::App* add_report(CLI::App& app, ReportFlags& flags) {
  auto* command =
      app.add_subcommand("report", "Report on a recording, or on another profiler's trace");
  command
      ->add_option("FILE", flags.paths,
                   "A recording, a trace or a folder of them; or one for each rank")
      ->required();
  command->add_flag("--json", flags.json, "Print JSON");
  add_shared_flags(*command, flags.html, flags.what_if);
  command->add_option("--perfetto", flags.perfetto, "Also write the timeline for ui.perfetto.dev")
      ->type_name("FILE");
  command->add_option("--from", flags.from, "Start this many seconds into the file")
      ->type_name("SECONDS");
  command->add_option("--to", flags.to, "End this many seconds into the file")
      ->type_name("SECONDS");
  return command;
}

CLI::App* add_diff(CLI::App& app, DiffFlags& flags) {
  auto* command = app.add_subcommand("diff", "Explain the change in step time between two runs");
  command->add_option("BEFORE", flags.before, "A recording or trace")->required();
  command->add_option("AFTER", flags.after, "Another")->required();
  command->add_flag("--json", flags.json, "Print JSON");
  command->add_option("--fail-over", flags.fail_over, "Exit with 1 if a step got this much slower")
      ->type_name("PERCENT")
      ->transform([](const std::string& text) { return text.substr(0, text.find('%')); });
  return command;
}

// Cuts the user's program off the arguments, so that none of its words is read as ours.
std::vector<std::string> take_program(std::vector<std::string>& words, const CLI::App& command) {
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "--") {
    const CLI::Option* option = command.get_option_no_throw(*word++);
    if (option != nullptr && option->get_items_expected_max() > 0 && word != words.end()) ++word;
  }
  std::vector<std::string> program(word != words.end() && *word == "--" ? word + 1 : word,
                                   words.end());
  words.erase(word, words.end());
  return program;
}

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("Says why a GPU program is slow, and what would fix it.", "gpuwhy");
  app.set_version_flag("--version", "gpuwhy " GPUWHY_VERSION);
  app.require_subcommand(0, 1);
  ProfileFlags profile_flags;
  ReportFlags report_flags;
  DiffFlags diff_flags;
  const auto* profile = add_profile(app, profile_flags);
  const auto* report = add_report(app, report_flags);
  const auto* diff = add_diff(app, diff_flags);

  std::vector<std::string> words(argv + 1, argv + argc);
  const bool runs_program = !words.empty() && words[0] == profile->get_name();
  if (runs_program) profile_flags.command = take_program(words, *profile);
  const int failure = runs_program ? kOwnFailure : kBadInput;
  try {
    std::ranges::reverse(words);
    app.parse(words);
    if (profile->parsed()) return profile_command(profile_flags);
    if (report->parsed()) return report_command(report_flags);
    if (diff->parsed()) return diff_command(diff_flags);
    std::fputs(app.help().c_str(), stderr);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    complain(std::string(error.what()) + ". See gpuwhy " +
             (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help.");
  } catch (const StartError& error) {
    complain(error.what());
    return error.status;
  } catch (const std::bad_alloc&) {
    complain("out of memory. Use a machine with more, or a shorter trace.");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return failure;
}

}  // namespace gpuwhy
