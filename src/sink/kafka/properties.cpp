#include "walcat/sink/kafka/properties.hpp"

#include <cerrno>
#include <fstream>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::sink::kafka {
namespace {

/// A line that is not well formed may be a secret, so it is never quoted.
Property parse_property(std::string_view text, std::string origin) {
  const auto equals = text.find('=');
  std::string name = lower_case(trim(text.substr(0, equals)));
  if (equals == std::string_view::npos || name.empty() ||
      text.find('\0') != std::string_view::npos ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") != std::string::npos) {
    throw Error{ErrorKind::refused, origin + " is not of the form NAME=VALUE"};
  }
  return {std::move(name), std::string{trim(text.substr(equals + 1))}, std::move(origin)};
}

std::string read_config_file(const std::string& path) {
  constexpr std::streamsize largest = 1 << 20U;
  std::ifstream file{path, std::ios::binary};
  std::string text(largest + 1, '\0');
  file.read(text.data(), largest + 1);
  if (file.gcount() > largest) {
    throw Error{ErrorKind::refused, fmt::format("file \"{}\" is larger than 1 MB", path)};
  }
  if (!file.eof()) {
    throw os_error(ErrorKind::refused, errno, fmt::format("could not read file \"{}\"", path));
  }
  text.resize(static_cast<std::size_t>(file.gcount()));
  return text;
}

std::vector<Property> parse_properties(std::string_view text, const std::string& path) {
  if (constexpr std::string_view mark = "\xEF\xBB\xBF"; text.starts_with(mark))
    text.remove_prefix(mark.size());
  std::vector<Property> properties;
  int number = 0;
  for (const std::string_view untrimmed : split(text, '\n')) {
    ++number;
    const std::string origin = fmt::format("line {} of \"{}\"", number, path);
    const std::string_view line = trim(untrimmed);
    if (contains(line, "\r"))
      throw Error{ErrorKind::refused, origin + " has a carriage return inside",
                  "End lines with LF or CRLF."};
    if (!line.empty() && !line.starts_with('#')) properties.push_back(parse_property(line, origin));
  }
  return properties;
}

}  // namespace

std::vector<Property> users_properties(const Settings& settings) {
  std::vector<Property> properties;
  if (const auto& path = settings.config_file)
    properties = parse_properties(read_config_file(*path), *path);
  for (const std::string& option : settings.options)
    properties.push_back(parse_property(option, option_origin));
  return properties;
}

}  // namespace walcat::sink::kafka
