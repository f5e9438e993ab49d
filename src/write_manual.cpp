// write_manual FRAME FOLDER writes the man page and the completions, from the table that
// the program parses by. The build runs it.
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/cli/help.hpp"
#include "walcat/cli/options.hpp"

namespace walcat::cli {
namespace {

/// With the hyphens and quotes that can be pasted into a shell.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    if (c == '\'') {
      escaped += "\\(aq";
    } else {
      escaped.append(c == '-' ? "\\" : "").append(1, c).append(c == '\\' ? "e" : "");
    }
  }
  return escaped;
}

std::string entry(const Option& option) {
  std::string names =
      option.letter.empty() ? "" : fmt::format("\\fB{}\\fR", roff("-" + option.letter));
  for (const std::string& name : option.names)
    names += fmt::format("{}\\fB{}\\fR", names.empty() ? "" : ", ", roff("--" + name));
  const std::string value = fmt::format("=\\fI{}\\fR", roff(option.placeholder));
  if (option.takes_value()) names += value;
  if (option.value_is_optional) names += fmt::format("[{}]", value);
  return fmt::format(".TP\n{}\n{}\n", names, roff(option.text));
}

/// `frame` is the page's source, with @OPTIONS@ and @EXAMPLES@ where those go.
std::string man_page(std::string frame, const Options& declared) {
  const auto fill = [&](std::string_view line, const std::string& text) {
    frame.replace(frame.find(line), line.size(), text);
  };
  std::string options;
  for (const std::string_view heading : heading::in_order) {
    options += fmt::format(".SS {}\n", heading);
    for (const Option& option : declared) {
      if (option.heading == heading) options += entry(option);
    }
  }
  fill("@OPTIONS@\n", options);
  std::string lines;
  for (const auto& [job, arguments] : examples)
    lines += fmt::format("# {}\nwalcat {}\n", roff(job), roff(arguments));
  fill("@EXAMPLES@\n", lines);
  return frame;
}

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

bool takes_file(const Option& option) { return option.placeholder == "FILE"; }

/// With spaces between; empty if the value is free.
std::string choices(const Option& option) {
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

std::string bash_completion(const Options& declared) {
  std::string flag_letters;
  std::string cases;
  std::vector<std::string> words;
  for (const Option& option : declared) {
    for (const std::string& name : option.names)
      words.push_back(fmt::format("--{}{}", name, option.takes_value() ? "=" : ""));
    if (!option.takes_value()) {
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

std::string zsh_completion(const Options& declared) {
  std::string text = "#compdef walcat\n_arguments -s";
  for (const Option& option : declared) {
    const bool is_flag = !option.takes_value();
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

std::string fish_completion(const Options& declared) {
  std::string text = "complete -c walcat --no-files\n";
  for (const Option& option : declared) {
    text += "complete -c walcat";
    if (!option.letter.empty()) text += fmt::format(" -s '{}'", option.letter);
    text += fmt::format(" -l {}", fmt::join(option.names, " -l "));
    if (option.takes_value()) text += takes_file(option) ? " -r --force-files" : " -x";
    if (!choices(option).empty()) text += fmt::format(" -a '{}'", choices(option));
    text += fmt::format(" -d '{}'\n", with_backslashes(option.text, "'\\"));
  }
  return text;
}

}  // namespace
}  // namespace walcat::cli

int main(int argc, char** argv) try {
  const std::span arguments{argv, static_cast<std::size_t>(argc)};
  if (arguments.size() != 3) throw std::runtime_error{"usage: write_manual FRAME FOLDER"};
  const auto write = [&](const char* name, const std::string& text) {
    std::ofstream file{std::string{arguments[2]} + '/' + name};
    if (!(file << text).flush()) throw std::runtime_error{std::string{"could not write "} + name};
  };
  walcat::cli::Arguments unused;
  const walcat::cli::Options declared = walcat::cli::declare_options(unused);
  std::ostringstream frame;
  frame << std::ifstream{arguments[1]}.rdbuf();
  write("walcat.1", walcat::cli::man_page(frame.str(), declared));
  write("walcat.bash", walcat::cli::bash_completion(declared));
  write("_walcat", walcat::cli::zsh_completion(declared));
  write("walcat.fish", walcat::cli::fish_completion(declared));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
