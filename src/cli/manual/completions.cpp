#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/cli/help.hpp"
#include "walcat/cli/manual/pages.hpp"

namespace walcat::cli {
namespace {

// Bash makes a word of the = in --name=value. Of bundled letters, only the last can take a value.
constexpr const char* bash_frame = R"sh(# shellcheck shell=bash
_walcat() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} option=${{COMP_WORDS[COMP_CWORD - 1]}}
  COMPREPLY=()
  if [[ $word == = || $option == = ]]; then
    [[ $word == = ]] || option=${{COMP_WORDS[COMP_CWORD - 2]}}
    [[ $option == --* ]] || return 0
    word=${{word#=}}
  fi
  [[ ! $option =~ ^-[{}]+([[:alpha:]])$ ]] || option=-${{BASH_REMATCH[1]}}
  case $option in
{}    *)
      mapfile -t COMPREPLY < <(compgen -W '{}' -- "$word")
      if [[ ${{COMPREPLY[0]-}} == *= ]]; then compopt -o nospace; fi
      ;;
  esac
}}
complete -F _walcat walcat
)sh";

std::vector<OptionHelp> all_options() {
  std::vector<OptionHelp> options;
  for (const HelpSection& section : help_sections())
    options.insert(options.end(), section.options.begin(), section.options.end());
  return options;
}

bool takes_file(const OptionHelp& option) { return option.placeholder == "FILE"; }

/// With spaces between; empty if the value is free.
std::string choices(const OptionHelp& option) {
  if (!contains(option.placeholder, "|")) return {};
  return fmt::format("{}", fmt::join(split(option.placeholder, '|'), " "));
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) escaped.append(contains(special, {&c, 1}) ? "\\" : "").append(1, c);
  return escaped;
}

std::string zsh_quoted(std::string_view text) {
  return fmt::format("\"{}\"", with_backslashes(text, "\"$`\\"));
}

}  // namespace

std::string bash_completion() {
  std::string flag_letters;
  std::string cases;
  std::vector<std::string> words;
  for (const OptionHelp& option : all_options()) {
    for (const std::string& name : option.names)
      words.push_back(fmt::format("--{}{}", name, option.placeholder.empty() ? "" : "="));
    if (option.placeholder.empty()) {
      flag_letters += option.letter;
      continue;
    }
    std::string action;
    if (takes_file(option)) {
      action = R"(compopt -o default )";
    } else if (!choices(option).empty()) {
      action =
          fmt::format(R"(mapfile -t COMPREPLY < <(compgen -W '{}' -- "$word") )", choices(option));
    }
    cases +=
        fmt::format("    {}--{}) {};;\n", option.letter.empty() ? "" : "-" + option.letter + " | ",
                    fmt::join(option.names, " | --"), action);
  }
  return fmt::format(bash_frame, flag_letters, cases, fmt::join(words, " "));
}

std::string zsh_completion() {
  std::string text = "#compdef walcat\n_arguments -s";
  for (const OptionHelp& option : all_options()) {
    const bool is_flag = option.placeholder.empty();
    std::string rest = fmt::format("[{}]", with_backslashes(option.text, "[]"));
    if (!is_flag) rest += fmt::format(":{}:", with_backslashes(option.placeholder, ":"));
    if (takes_file(option)) rest += "_files";
    if (!choices(option).empty()) rest += fmt::format("({})", choices(option));
    // The star tells zsh that the option may be repeated.
    const auto add = [&](const std::string& spelling, std::string_view joint) {
      text += " \\\n  " + zsh_quoted(fmt::format("*{}{}{}", spelling, is_flag ? "" : joint, rest));
    };
    if (!option.letter.empty()) add("-" + option.letter, "+");
    for (const std::string& name : option.names) add("--" + name, "=");
  }
  return text + '\n';
}

std::string fish_completion() {
  std::string text = "complete -c walcat --no-files\n";
  for (const OptionHelp& option : all_options()) {
    text += "complete -c walcat";
    if (!option.letter.empty()) text += fmt::format(" -s '{}'", option.letter);
    text += fmt::format(" -l {}", fmt::join(option.names, " -l "));
    if (!option.placeholder.empty()) text += takes_file(option) ? " -r --force-files" : " -x";
    if (!choices(option).empty()) text += fmt::format(" -a '{}'", choices(option));
    text += fmt::format(" -d '{}'\n", with_backslashes(option.text, "'\\"));
  }
  return text;
}

}  // namespace walcat::cli
