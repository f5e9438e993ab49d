#include "walcat/plugin/wal2json/options.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"

namespace walcat::plugin::wal2json {
namespace {

using change::Op;
using change::Ops;

Error bad_value(const Option& option, std::string hint) {
  return {ErrorKind::refused,
          fmt::format(R"(could not parse value "{}" for parameter "{}")", option.value.value_or(""),
                      option.name),
          std::move(hint)};
}

std::size_t find_unescaped(std::string_view text, std::string_view characters) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (characters.find(text[at]) != std::string_view::npos) return at;
    if (text[at] == '\\') ++at;
  }
  return std::string_view::npos;
}

std::string unescaped(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') ++at;
    result += text.substr(at, 1);
  }
  return result;
}

/// The items between the commas, still with their escapes.
std::vector<std::string> items(const Option& option) {
  std::vector<std::string> found;
  const std::string value = option.value.value_or("");
  if (trim(value).empty()) return found;
  for (std::string_view rest = value;;) {
    const auto comma = find_unescaped(rest, ",");
    std::string_view item = rest.substr(0, comma);
    item.remove_prefix(std::min(item.find_first_not_of(white_space), item.size()));
    const auto space = std::min(find_unescaped(item, white_space), item.size());
    if (item.empty() || !trim(item.substr(space)).empty()) {
      throw bad_value(option, "Separate items by commas, and put a backslash before a space.");
    }
    found.emplace_back(item.substr(0, space));
    if (comma == std::string_view::npos) return found;
    rest.remove_prefix(comma + 1);
  }
}

void add_tables(const Option& option, std::vector<TableChoice>& tables) {
  const auto part = [](std::string_view text) {
    return text == "*" ? std::nullopt : std::optional{unescaped(text)};
  };
  for (const std::string_view item : items(option)) {
    const auto dot = find_unescaped(item, ".");
    if (dot == std::string_view::npos)
      throw bad_value(option, "Write each table as SCHEMA.TABLE; either may be *.");
    tables.push_back({part(item.substr(0, dot)), part(item.substr(dot + 1))});
  }
}

Ops actions(const Option& option) {
  Ops ops;
  for (const std::string& item : items(option)) {
    const auto op = change::parse_op(item);
    if (!op || op == Op::message)
      throw bad_value(option, "Choose from insert, update, delete and truncate.");
    ops.add(*op);
  }
  return ops;
}

void add_origins(const Option& option, std::vector<std::uint32_t>& origins) {
  for (const std::string& item : items(option)) {
    const auto id = parse_number<std::uint32_t>(item);
    if (!id) throw bad_value(option, "Give the numbers from pg_replication_origin.roident.");
    origins.push_back(*id);
  }
}

bool set_flag(const Option& option, Settings& options) {
  const std::map<std::string_view, bool Settings::*> flags{
      {"include-xids", &Settings::xids},
      {"include-timestamp", &Settings::timestamp},
      {"include-schemas", &Settings::schemas},
      {"include-types", &Settings::types},
      {"include-typmod", &Settings::typmod},
      {"include-type-oids", &Settings::type_oids},
      {"include-domain-data-type", &Settings::domain_data_type},
      {"include-column-positions", &Settings::column_positions},
      {"include-origin", &Settings::origin},
      {"include-not-null", &Settings::not_null},
      {"include-default", &Settings::defaults},
      {"include-pk", &Settings::primary_key},
      {"include-lsn", &Settings::lsn},
      {"include-transaction", &Settings::transaction},
      {"numeric-data-types-as-string", &Settings::numbers_as_strings},
      {"pretty-print", &Settings::pretty},
      {"write-in-chunks", &Settings::chunks}};
  const auto flag = flags.find(option.name);
  if (flag == flags.end()) return false;
  const auto value = option.boolean();
  if (!value) throw bad_value(option, "Give true or false.");
  options.*flag->second = *value;
  return true;
}

// The server reads a number with strtol(), and so takes "0x2".
void set_version(const Option& option, Settings& options) {
  const std::string text = option.value.value_or("2");
  char* end = nullptr;
  options.version = std::strtol(text.c_str(), &end, 0);
  if (!trim(end).empty() || (options.version != 1 && options.version != 2))
    throw bad_value(option, "Give 1 or 2.");
}

/// As in the plugin, repeating a list option extends the list, except for add-tables and actions.
void apply(const Option& option, Settings& options) {
  const std::string& name = option.name;
  if (name == "format-version") {
    set_version(option, options);
  } else if (name == "actions") {
    if (option.value) options.actions = actions(option);
  } else if (name == "add-tables") {
    options.added_tables.clear();
    add_tables(option, options.added_tables);
  } else if (name == "filter-tables") {
    add_tables(option, options.filtered_tables);
  } else if (name == "filter-origins") {
    add_origins(option, options.filtered_origins);
  } else if (name == "add-msg-prefixes") {
    std::ranges::copy(items(option), std::back_inserter(options.added_prefixes));
  } else if (name == "filter-msg-prefixes") {
    std::ranges::copy(items(option), std::back_inserter(options.filtered_prefixes));
  } else if (!set_flag(option, options)) {
    throw Error{ErrorKind::refused,
                fmt::format("option \"{}\" is unknown to --format=wal2json", name),
                "The options are those of wal2json 2.6, in lower case."};
  }
}

}  // namespace

Settings Settings::parse(const Options& options) {
  Settings parsed;
  for (const Option& option : options) apply(option, parsed);
  return parsed;
}

Settings Settings::parse_leniently(const Options& options) {
  Settings parsed;
  for (const Option& option : options) {
    try {
      apply(option, parsed);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::refused) throw;
    }
  }
  return parsed;
}

bool Settings::wants_table(const std::string& schema, const std::string& name) const {
  const auto chosen = [&](const TableChoice& choice) {
    return choice.schema.value_or(schema) == schema && choice.name.value_or(name) == name;
  };
  return std::ranges::any_of(added_tables, chosen) && std::ranges::none_of(filtered_tables, chosen);
}

bool Settings::wants_prefix(const std::string& prefix) const {
  return std::ranges::count(filtered_prefixes, prefix) == 0 &&
         (added_prefixes.empty() || std::ranges::count(added_prefixes, prefix) > 0);
}

}  // namespace walcat::plugin::wal2json
