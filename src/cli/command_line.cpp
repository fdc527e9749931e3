#include <CLI/CLI.hpp>

#include "base/strings.hpp"
#include "cli/commands.hpp"
#include "cli/resnet_flags.hpp"
#include "cli/smi_arguments.hpp"
#include "cli/terminal.hpp"
#include "doctor/probe.hpp"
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
  auto* command = app.add_subcommand("diff", "Explain the change between two runs");
  command->add_option("BEFORE", flags.before, "A recording, a trace, or the JSON of bench or burn")
      ->required();
  command->add_option("AFTER", flags.after, "Another")->required();
  command->add_flag("--json", flags.json, "Print JSON");
  command->add_option("--fail-over", flags.fail_over, "Exit with 1 if a step got this much slower")
      ->type_name("PERCENT")
      ->transform([](const std::string& text) { return text.substr(0, text.find('%')); });
  return command;
}

// CLI11 would take an empty value for none, and so `-i "$UNSET"` for every GPU.
CLI::Option* add_text(CLI::App& command, const char* name, std::optional<std::string>& text,
                      const char* kind, const char* help) {
  return command
      .add_option_function<std::string>(
          name, [&text](const std::string& typed) { text = typed; }, help)
      ->type_name(kind);
}

void add_ids(CLI::App& command, std::optional<std::string>& ids) {
  add_text(command, "-i,--id", ids, "ID,...",
           "Only these GPUs, by index, UUID, PCI bus id or serial");
}

CLI::App* add_watcher(CLI::App& app, const char* name, const char* help, WatchFlags& flags) {
  auto* command = app.add_subcommand(name, help);
  add_ids(*command, flags.ids);
  command->add_option("--warn-temp", flags.warn_celsius, "Warn from this temperature")
      ->type_name("CELSIUS")
      ->check(CLI::Range(0, 150).description(""))
      ->capture_default_str();
  return command;
}

void add_interval(CLI::App& command, std::string& interval) {
  command.add_option("--interval", interval, "The time between readings")
      ->type_name("TIME")
      ->capture_default_str();
}

CLI::App* add_status(CLI::App& app, StatusFlags& flags) {
  auto* command =
      add_watcher(app, "status", "Show the GPUs, who uses them, and what is wrong", flags);
  auto* json = command->add_flag("--json", flags.json, "Print JSON; in a loop, a line each time");
  auto* list = command->add_flag("-L,--list-gpus", flags.list, "List the GPUs and MIG devices")
                   ->excludes(json);
  auto* gpus = add_text(*command, "--query-gpu", flags.query_gpu, "FIELD,...",
                        "Print these fields of each GPU")
                   ->excludes(json, list);
  add_text(*command, "--query-compute-apps", flags.query_apps, "FIELD,...",
           "Print these fields of each process")
      ->excludes(json, list, gpus);
  add_text(*command, "--format", flags.format, "csv[,noheader][,nounits]", "How to print a query");
  auto* loop = add_text(*command, "-l,--loop", flags.loop, "[SECONDS]",
                        "Repeat until Ctrl+C; every 5 s by default");
  add_text(*command, "--loop-ms", flags.loop_ms, "MS", "The same in milliseconds; also -lms")
      ->excludes(loop);
  command->add_flag("--help-query-gpu", flags.help_gpu, "List the fields of a GPU");
  command->add_flag("--help-query-compute-apps", flags.help_apps, "List the fields of a process");
  return command;
}

CLI::App* add_top(CLI::App& app, TopFlags& flags) {
  auto* command = add_watcher(app, "top", "Watch the GPUs and their processes live", flags);
  add_interval(*command, flags.interval);
  return command;
}

CLI::App* add_serve(CLI::App& app, ServeFlags& flags) {
  auto* command = add_watcher(app, "serve", "Serve metrics to Prometheus", flags);
  add_text(*command, "--listen", flags.listen, "HOST:PORT",
           "Where to listen; 127.0.0.1:9477 by default");
  add_interval(*command, flags.interval);
  command->add_flag("--dcgm-names", flags.dcgm_names, "Also serve dcgm-exporter's metrics");
  return command;
}

CLI::App* add_mode(CLI::App& app, ModeFlags& flags) {
  auto* command = app.add_subcommand("mode", "Show or set the compute mode");
  add_ids(*command, flags.ids);
  auto* named =
      add_text(*command, "MODE", flags.mode, "", "default, exclusive or prohibited; needs root");
  add_text(*command, "-c,--compute-mode", flags.mode, "0|2|3", "The same, as nvidia-smi takes it")
      ->excludes(named);
  return command;
}

CLI::App* add_doctor(CLI::App& app, DoctorFlags& flags) {
  auto* command =
      app.add_subcommand("doctor", "Find why a framework cannot see the GPU, or prove that it can");
  command->add_flag("--json", flags.json, "Print JSON");
  auto* python = add_text(*command, "--python", flags.python, "EXE",
                          "Examine this Python, not the active one");
  auto* quick = command->add_flag("--no-frameworks", flags.no_frameworks,
                                  "Do not import and test the Python frameworks");
  auto* limit = add_text(*command, "--time-limit", flags.time_limit, "TIME",
                         "For each check; 30s by default, and 2m for a framework");
  add_text(*command, "--log", flags.log, "FILE|-",
           "Explain a log or traceback from any machine instead")
      ->excludes(python, quick, limit);
  return command;
}

CLI::App* add_run(CLI::App& app, RunFlags& flags) {
  auto* command =
      app.add_subcommand("run", "Pick GPUs for a program, cap its memory, or split a GPU");
  add_ids(*command, flags.ids);
  command->add_option("--gpus", flags.gpus, "Take this many of the freest GPUs; 1 by default")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""))
      ->excludes("--id");
  add_text(*command, "--memory", flags.memory, "SIZE|PERCENT",
           "Cap the memory on each GPU: 4G or 25%");
  add_text(*command, "--compute", flags.compute, "PERCENT", "Use only this share of the SMs");
  add_text(*command, "--split", flags.split, "N|SIZE,...", "Show one GPU as several: 2 or 4G,4G");
  command->add_flag("--grow", flags.grow, "Keep TensorFlow and JAX from taking the card up front");
  command->add_flag("--exclusive", flags.exclusive, "Hold the GPUs alone");
  command
      ->add_option_function<std::string>(
          "--wait", [&flags](const std::string& typed) { flags.wait = typed; },
          "Queue until the GPUs are free, or for this long at most")
      ->type_name("[TIME]")
      ->expected(0, 1);
  add_text(*command, "--time-limit", flags.time_limit, "TIME", "End the job after this long");
  command->footer(
      "After the options comes the program to run: gpuwhy run --memory 4G python train.py");
  return command;
}

CLI::App* add_queue(CLI::App& app, QueueFlags& flags) {
  auto* command = app.add_subcommand("queue", "Show the jobs that hold GPUs, and those that wait");
  command->add_flag("--json", flags.json, "Print JSON");
  return command;
}

CLI::App* add_measurement(CLI::App& app, const char* name, const char* help, MeasureFlags& flags) {
  auto* command = app.add_subcommand(name, help);
  add_ids(*command, flags.ids);
  command->add_flag("--json", flags.json, "Print JSON, which gpuwhy diff compares");
  command->add_option("--html", flags.html, "Also write a web page with plots")->type_name("FILE");
  return command;
}

CLI::App* add_bench(CLI::App& app, BenchFlags& flags) {
  auto* command = add_measurement(app, "bench", "Measure the CPU and a GPU side by side", flags);
  auto* resnet = add_resnet(*command, flags.resnet)->excludes(command->get_option("--html"));
  add_ids(*resnet, flags.ids);
  resnet->add_flag("--json", flags.json, "Print JSON, which gpuwhy diff compares");
  return command;
}

CLI::App* add_burn(CLI::App& app, BurnFlags& flags) {
  auto* command =
      add_measurement(app, "burn", "Test GPUs at full load for errors and overheating", flags);
  command->add_option("--duration", flags.duration, "How long")
      ->type_name("TIME")
      ->capture_default_str();
  command
      ->add_option("--max-temp", flags.max_celsius,
                   "Stop at this temperature; the card's slowdown point by default")
      ->type_name("CELSIUS")
      ->check(CLI::Range(1, 120).description(""));
  command->add_flag("-f,--force", flags.force, "Also burn a GPU that another program is using");
  return command;
}

// The only optional value is a time, which must not be mistaken for a program such as 7z.
bool takes_as_value(const CLI::Option* option, const std::string& word) try {
  if (option == nullptr || option->get_items_expected_max() == 0) return false;
  return option->get_items_expected_min() > 0 || parse_time(word, "") >= 0;
} catch (const UserError&) {
  return false;
}

// Cuts the user's program off the arguments, so that none of its words is read as ours.
std::vector<std::string> take_program(std::vector<std::string>& words, const CLI::App& command) {
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "--") {
    const CLI::Option* option = command.get_option_no_throw(*word++);
    if (word != words.end() && takes_as_value(option, *word)) ++word;
  }
  std::vector<std::string> program(word != words.end() && *word == "--" ? word + 1 : word,
                                   words.end());
  words.erase(word, words.end());
  return program;
}

// Each command with its own flags, and the call that takes them.
class Commands {
 public:
  explicit Commands(CLI::App& app) : app_(app) {}

  template <class Flags>
  Flags& add(CLI::App* (*declare)(CLI::App&, Flags&), int (*call)(const Flags&)) {
    const auto flags = std::make_shared<Flags>();
    calls_[declare(app_, *flags)] = [flags, call] { return call(*flags); };
    return *flags;
  }

  int run(const CLI::App* command) const { return calls_.at(command)(); }

 private:
  CLI::App& app_;
  std::map<const CLI::App*, std::function<int()>> calls_;
};

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("Says why a GPU program is slow, and what would fix it.", "gpuwhy");
  app.set_version_flag("--version", "gpuwhy " GPUWHY_VERSION);
  app.require_subcommand(0, 1);
  Commands commands(app);
  ProfileFlags& profile_flags = commands.add(add_profile, profile_command);
  commands.add(add_report, report_command);
  commands.add(add_diff, diff_command);
  commands.add(add_status, status_command);
  commands.add(add_top, top_command);
  commands.add(add_serve, serve_command);
  commands.add(add_mode, mode_command);
  commands.add(add_doctor, doctor_command);
  RunFlags& run_flags = commands.add(add_run, run_command);
  commands.add(add_queue, queue_command);
  commands.add(add_bench, bench_command);
  commands.add(add_burn, burn_command);

  std::vector<std::string> words(argv + 1, argv + argc);
  if (base_name(argv[0]) == "nvidia-smi") words.insert(words.begin(), "status");
  const std::string name = words.empty() ? "" : words[0];
  const bool runs_program = equals_any(name, {"profile", "run"});
  if (runs_program) {
    (name == "run" ? run_flags.command : profile_flags.command) =
        take_program(words, *app.get_subcommand(name));
  }
  try {
    if (name == "probe") return doctor::serve_probe({words.begin() + 1, words.end()});
    if (name == "status") words = translate_smi_arguments(words);
    std::ranges::reverse(words);
    app.parse(words);
    if (!app.get_subcommands().empty()) return commands.run(app.get_subcommands().front());
    std::fputs(app.help().c_str(), stderr);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    std::string chosen = "gpuwhy";
    for (auto at = app.get_subcommands(); !at.empty(); at = at.front()->get_subcommands())
      chosen += " " + at.front()->get_name();
    complain(std::string(error.what()) + ". See " + chosen + " --help.");
  } catch (const StartError& error) {
    complain(error.what());
    return error.status;
  } catch (const NvmlError& error) {
    complain(error.what());
    if (!runs_program) return exit_status_of(error.status);
  } catch (const std::bad_alloc&) {
    complain("out of memory. Use a machine with more, or a shorter trace.");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return runs_program ? kOwnFailure : kBadInput;
}

}  // namespace gpuwhy
