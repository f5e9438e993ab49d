#include "walcat/cli/config_file.hpp"

#include <algorithm>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/units.hpp"
#include "walcat/cli/config_syntax.hpp"
#include "walcat/cli/nearest_option.hpp"

namespace walcat::cli {
namespace {

struct ConfigEntry {
  GivenOption given;
  /// Such as "app.conf:3".
  std::string place;
  /// A flag that is set to false.
  bool is_off = false;
};

Error at_place(const Error& error, std::string_view place) {
  return {ErrorKind::refused, fmt::format("{}: {}", place, error.what()), error.hint()};
}

const std::string& long_name(const GivenOption& given) {
  return given.option->get_lnames().front();
}

/// Replacing an exclusion would show a column, or drop a slot, that the file protects. Options for
/// the plugin and for Kafka have names of their own, and the last value of each counts.
bool adds_up(const GivenOption& given) {
  return long_name(given).starts_with("exclude-") || long_name(given).ends_with("option");
}

void add_entries(const CLI::App& app, const ConfigLine& line, const std::string& place,
                 std::vector<ConfigEntry>& entries) {
  const std::string& name = line.name;
  const CLI::Option* const option = app.get_option_no_throw("--" + name);
  if (option == nullptr) {
    throw Error{ErrorKind::refused, fmt::format("unknown option \"{}\"", name),
                name.size() == 1 ? "Use the option's long name." : hint_for_unknown(app, name, "")};
  }
  if (name == "config" || name == "help" || name == "version")
    throw Error{ErrorKind::refused, fmt::format("\"{}\" works only on the command line", name)};
  if (option->get_expected_min() > 0) {
    if (line.values.empty())
      throw Error{ErrorKind::refused, fmt::format("option \"{}\" needs a value", name)};
    for (const std::string& value : line.values) entries.push_back({{option, value}, place});
    return;
  }
  const auto is_on = line.values.empty() ? true : parse_boolean(line.values.front());
  if (!is_on || line.values.size() > 1)
    throw Error{ErrorKind::refused, fmt::format("option \"{}\" takes only true or false", name)};
  std::erase_if(entries, [&](const ConfigEntry& entry) { return entry.given.option == option; });
  entries.push_back({{option}, place, !*is_on});
}

std::vector<ConfigEntry> read_entries(const CLI::App& app, const std::string& path) {
  std::vector<ConfigEntry> entries;
  for (int number = 0; const std::string& text : read_config_lines(path)) {
    const std::string place = fmt::format("{}:{}", path, ++number);
    try {
      if (const auto line = parse_config_line(text)) add_entries(app, *line, place, entries);
    } catch (const Error& error) {
      throw at_place(error, place);
    }
  }
  return entries;
}

}  // namespace

void apply_config_files(CLI::App& app, std::span<const GivenOption> command_line) {
  std::vector<ConfigEntry> entries;
  const auto make_way_for = [&](const GivenOption& later) {
    if (adds_up(later)) return;
    std::erase_if(entries,
                  [&](const ConfigEntry& entry) { return entry.given.option == later.option; });
  };
  for (const GivenOption& given : command_line) {
    if (long_name(given) != "config") continue;
    const std::vector<ConfigEntry> more = read_entries(app, given.value.value_or(""));
    for (const ConfigEntry& entry : more) make_way_for(entry.given);
    entries.insert(entries.end(), more.begin(), more.end());
  }
  std::ranges::for_each(command_line, make_way_for);

  for (const ConfigEntry& entry : entries) {
    try {
      if (!entry.is_off) apply_options(app, {&entry.given, 1});
    } catch (const Error& error) {
      throw at_place(error, entry.place);
    }
  }
}

}  // namespace walcat::cli
