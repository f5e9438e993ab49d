#pragma once

#include <optional>
#include <string>
#include <vector>

namespace walcat::cli {

/// A line of an options file that says something.
struct ConfigLine {
  /// In lower case, with hyphens between its words and none before them.
  std::string name;
  /// Several for a list. None if the line has only a name.
  std::vector<std::string> values;
};

/// The file's lines, without a byte order mark and line ends. Throws `refused`.
std::vector<std::string> read_config_lines(const std::string& path);

/// Nothing for an empty line or a comment. Throws `refused`, without quoting the line, which may
/// hold a password.
std::optional<ConfigLine> parse_config_line(const std::string& text);

}  // namespace walcat::cli
