#include "walcat/cli/help.hpp"

#include <fmt/format.h>

#include "walcat/cli/options.hpp"

namespace walcat::cli {
namespace {

std::string help_line(const Option& option) {
  constexpr std::size_t column = 28;
  std::string names = option.letter.empty() ? "    " : fmt::format("-{}, ", option.letter);
  names += fmt::format("--{}", fmt::join(option.names, ", --"));
  if (option.takes_value()) names += "=" + option.placeholder;
  if (option.value_is_optional) names += fmt::format("[={}]", option.placeholder);
  if (names.size() > column) names.append("\n").append(column + 2, ' ');
  return fmt::format("  {:{}} {}\n", names, column, option.text);
}

std::string section(std::string_view title, const Options& declared, const auto& is_shown) {
  std::string text = fmt::format("\n{}:\n", title);
  for (const std::string_view heading : heading::in_order) {
    for (const Option& option : declared) {
      if (option.heading == heading && is_shown(option)) text += help_line(option);
    }
  }
  return text;
}

}  // namespace

std::string help_text(std::string_view program, bool shows_all_options) {
  std::string text = fmt::format(
      "{0} streams the changes of a PostgreSQL logical replication slot.\n\n"
      "Usage:\n  {0} [OPTION]...\n\nExamples:\n",
      program);
  for (const auto& [job, arguments] : examples)
    text += fmt::format("  {}:\n    {} {}\n", job, program, arguments);

  Arguments unused;
  const Options declared = declare_options(unused);
  if (!shows_all_options) {
    text += section("Common options", declared,
                    [](const Option& option) { return option.use.is_common; });
    text += section("The options of pg_recvlogical", declared,
                    [](const Option& option) { return option.is_original; });
    return text + "\n--help=all shows every option, and says where the manual is.\n";
  }
  for (const std::string_view heading : heading::in_order) {
    text +=
        section(heading, declared, [&](const Option& option) { return option.heading == heading; });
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
