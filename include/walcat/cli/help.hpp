#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace walcat::cli {

/// An option as it is declared, for the help, the man page and the completions.
struct OptionHelp {
  std::string letter;
  std::vector<std::string> names;
  /// Empty for a flag. FILE is a file's name, and words with | between are the only choices.
  std::string placeholder;
  std::string text;
};

struct HelpSection {
  std::string heading;
  std::vector<OptionHelp> options;
};

std::vector<HelpSection> help_sections();

/// Each without the program's name.
inline constexpr auto examples = std::to_array<std::string_view>(
    {"-d app --watch", "-d app -S s --create-slot --start --publication=p --format=json | jq .",
     "-d app -S s --start --publication=p --format=json -f out --exactly-once",
     "-d app -S s --start --publication=p --format=json --exec=./handle.sh",
     "--prune-slots --slot='*' --exclude-slot='prod_*' --inactive-for=7d"});

std::string help_text(std::string_view program);
std::string version_text(std::string_view program);

}  // namespace walcat::cli
