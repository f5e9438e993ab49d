#include <fmt/core.h>

#include "walcat/cli/help.hpp"
#include "walcat/cli/manual/pages.hpp"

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

std::string entry(const OptionHelp& option) {
  std::string names =
      option.letter.empty() ? "" : fmt::format("\\fB{}\\fR", roff("-" + option.letter));
  for (const std::string& name : option.names)
    names += fmt::format("{}\\fB{}\\fR", names.empty() ? "" : ", ", roff("--" + name));
  if (!option.placeholder.empty()) names += fmt::format("=\\fI{}\\fR", roff(option.placeholder));
  return fmt::format(".TP\n{}\n{}\n", names, roff(option.text));
}

}  // namespace

std::string man_page(std::string frame) {
  const auto fill = [&](std::string_view line, const std::string& text) {
    frame.replace(frame.find(line), line.size(), text);
  };
  std::string options;
  for (const HelpSection& section : help_sections()) {
    options += fmt::format(".SS {}\n", section.heading);
    for (const OptionHelp& option : section.options) options += entry(option);
  }
  fill("@OPTIONS@\n", options);
  std::string lines;
  for (const std::string_view example : examples)
    lines += fmt::format("walcat {}\n", roff(example));
  fill("@EXAMPLES@\n", lines);
  return frame;
}

}  // namespace walcat::cli
