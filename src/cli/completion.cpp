#include "cli/completion.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/help.hpp"

namespace gpuwhy {
namespace {

std::vector<const CLI::Option*> flags_of(const CLI::App& command) {
  return command.get_options(
      [](const CLI::Option* one) { return one->nonpositional() && !one->get_group().empty(); });
}

// One case of a shell's `case` for the command, after those for the commands inside it.
std::string bash_cases(const CLI::App& command, const std::string& path) {
  std::string cases;
  std::vector<std::string> inner_names;
  for (const CLI::App* inner : commands_of(command)) {
    cases += bash_cases(*inner, path + " " + inner->get_name());
    inner_names.push_back(inner->get_name());
  }
  std::vector<std::string> flags;
  for (const CLI::Option* flag : flags_of(command)) {
    for (const std::string& name : flag->get_lnames()) flags.push_back("--" + name);
  }
  return cases + fmt::format("    '{} '*) flags='{}' commands='{}' ;;\n", path,
                             fmt::join(flags, " "), fmt::join(inner_names, " "));
}

std::string fish_lines(const CLI::App& command, const std::string& condition) {
  std::string lines;
  for (const CLI::Option* flag : flags_of(command)) {
    for (const std::string& name : flag->get_lnames()) {
      lines += fmt::format("complete -c gpuwhy -n '{}' -l {}{} -d {}\n", condition, name,
                           flag->get_items_expected_min() > 0 ? " -r" : "",
                           shell_quote(flag->get_description()));
    }
  }
  for (const CLI::App* inner : commands_of(command)) {
    lines += fmt::format("complete -c gpuwhy -n '{}' -f -a {} -d {}\n", condition,
                         inner->get_name(), shell_quote(inner->get_description()));
    lines += fish_lines(*inner, "__fish_seen_subcommand_from " + inner->get_name());
  }
  return lines;
}

}  // namespace

std::string completion_script(const CLI::App& app, const std::string& shell) {
  if (shell == "fish") return fish_lines(app, "__fish_use_subcommand");
  const std::string cases = bash_cases(app, "gpuwhy");
  if (shell == "zsh") {
    return fmt::format(R"(#compdef gpuwhy
_gpuwhy() {{
  local flags commands
  case "gpuwhy ${{words[2,CURRENT-1]}} " in
{}  esac
  if [[ $PREFIX == -* ]]; then
    compadd -- ${{=flags}}
  else
    compadd -- ${{=commands}} || _files
  fi
}}
if [[ $funcstack[1] == _gpuwhy ]]; then _gpuwhy; else compdef _gpuwhy gpuwhy; fi
)",
                       cases);
  }
  return fmt::format(R"(_gpuwhy() {{
  local flags commands word=${{COMP_WORDS[COMP_CWORD]}}
  case "gpuwhy ${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{}  esac
  [[ $word == -* ]] && commands=$flags
  mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
}}
complete -o default -F _gpuwhy gpuwhy
)",
                     cases);
}

}  // namespace gpuwhy
