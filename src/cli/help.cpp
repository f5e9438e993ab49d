#include "walcat/cli/help.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>

#include "walcat/cli/options.hpp"

namespace walcat::cli {
namespace {

std::string help_line(const CLI::Option& option) {
  constexpr std::size_t column = 28;
  const auto& letters = option.get_snames();
  std::string names = letters.empty() ? "    " : fmt::format("-{}, ", letters.front());
  names += fmt::format("--{}", fmt::join(option.get_lnames(), ", --"));
  if (option.get_expected_min() > 0) names.append("=").append(option.get_type_name());
  if (names.size() > column) names.append("\n").append(column + 2, ' ');
  return fmt::format("  {:{}} {}\n", names, column, option.get_description());
}

}  // namespace

std::string help_text(const CLI::App& app, std::string_view program) {
  std::string text = fmt::format(
      "{0} streams the changes of a PostgreSQL logical replication slot.\n\n"
      "Usage:\n  {0} [OPTION]...\n",
      program);
  using namespace group;
  for (const char* heading :
       {actions, creating, streaming, output, delivery, kafka, care, connecting, general}) {
    text += fmt::format("\n{}:\n", heading);
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group() == heading) text += help_line(*option);
    }
  }
  return text + fmt::format(
                    "\nExamples:\n"
                    "  {0} -d app -S s --create-slot --start --format=json | jq .new\n"
                    "  {0} -d app -S s --start -f changes.log --exactly-once\n"
                    "  {0} --prune-slots --slot='*' --inactive-for=7d\n",
                    program);
}

std::string version_text(std::string_view program) {
  // Scripts read the original's major version from this line.
  if (program == "pg_recvlogical") {
    return "pg_recvlogical (PostgreSQL) 18 (walcat " WALCAT_VERSION ")\n";
  }
  return "walcat " WALCAT_VERSION "\n";
}

}  // namespace walcat::cli
