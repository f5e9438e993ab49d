#include "walcat/cli/help.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "walcat/cli/options.hpp"

namespace walcat::cli {
namespace {

std::string help_line(const OptionHelp& option) {
  constexpr std::size_t column = 28;
  std::string names = option.letter.empty() ? "    " : fmt::format("-{}, ", option.letter);
  names += fmt::format("--{}", fmt::join(option.names, ", --"));
  if (!option.placeholder.empty()) names.append("=").append(option.placeholder);
  if (names.size() > column) names.append("\n").append(column + 2, ' ');
  return fmt::format("  {:{}} {}\n", names, column, option.text);
}

}  // namespace

std::vector<HelpSection> help_sections() {
  Arguments unused;
  CLI::App app;
  declare_options(app, unused);
  std::vector<HelpSection> sections;
  using namespace group;
  for (const char* heading : {actions, creating, streaming, output, delivery, copying, kafka, exec,
                              monitoring, care, connecting, general}) {
    sections.push_back({.heading = heading});
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group() != heading) continue;
      OptionHelp& help = sections.back().options.emplace_back();
      if (!option->get_snames().empty()) help.letter = option->get_snames().front();
      help.names = option->get_lnames();
      if (option->get_expected_min() > 0) help.placeholder = option->get_type_name();
      help.text = option->get_description();
    }
  }
  return sections;
}

std::string help_text(std::string_view program) {
  std::string text = fmt::format(
      "{0} streams the changes of a PostgreSQL logical replication slot.\n\n"
      "Usage:\n  {0} [OPTION]...\n\nExamples:\n",
      program);
  for (const std::string_view example : examples)
    text += fmt::format("  {} {}\n", program, example);
  for (const HelpSection& section : help_sections()) {
    text += fmt::format("\n{}:\n", section.heading);
    for (const OptionHelp& option : section.options) text += help_line(option);
  }
  return text +
         "\nOnly the options that pg_recvlogical has too may be abbreviated.\n"
         "The manual is in share/doc/walcat, under /usr or wherever walcat is installed.\n";
}

std::string version_text(std::string_view program) {
  // Scripts read the original's major version from this line.
  if (program == "pg_recvlogical") {
    return "pg_recvlogical (PostgreSQL) 18 (walcat " WALCAT_VERSION ")\n";
  }
  return "walcat " WALCAT_VERSION "\n";
}

}  // namespace walcat::cli
