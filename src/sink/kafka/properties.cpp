#include "walcat/sink/kafka/properties.hpp"

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/text_file.hpp"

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

std::vector<Property> parse_properties(std::string_view text, const std::string& path) {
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
    properties = parse_properties(read_text_file(*path, "file"), *path);
  for (const std::string& option : settings.options)
    properties.push_back(parse_property(option, option_origin));
  return properties;
}

}  // namespace walcat::sink::kafka
