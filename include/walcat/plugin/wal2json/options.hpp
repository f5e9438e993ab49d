#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/change/operation.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::plugin::wal2json {

/// An entry of add-tables or filter-tables. A missing name stands for any.
struct TableChoice {
  std::optional<std::string> schema;
  std::optional<std::string> name;
};

/// The meaning of the options of wal2json 2.6, with its defaults. Text is in UTF-8.
struct Settings {
  /// Throws `refused` for an option or a value that the plugin would refuse.
  static Settings parse(const Options& options);
  /// Skips unknown options and bad values. Use it for options that go to the real plugin, which may
  /// know more options, and reports bad ones itself.
  static Settings parse_leniently(const Options& options);

  bool wants_table(const std::string& schema, const std::string& name) const;
  bool wants_prefix(const std::string& prefix) const;
  bool has_one_line_a_transaction() const { return version == 1 && !chunks; }
  /// Whether no part of a transaction's output is usable before its end.
  bool has_indivisible_transactions() const {
    return version == 1 ? lsn || !chunks : lsn && transaction;
  }

  long version = 1;
  bool xids = false;
  bool timestamp = false;
  bool schemas = true;
  bool types = true;
  bool typmod = true;
  bool type_oids = false;
  bool domain_data_type = false;
  bool column_positions = false;
  bool origin = false;
  bool not_null = false;
  bool defaults = false;
  bool primary_key = false;
  bool lsn = false;
  bool transaction = true;
  bool numbers_as_strings = false;
  bool pretty = false;
  bool chunks = false;

  change::Ops actions = change::Ops::all();
  std::vector<std::uint32_t> filtered_origins;
  std::vector<TableChoice> filtered_tables;
  std::vector<TableChoice> added_tables{TableChoice{}};
  std::vector<std::string> filtered_prefixes;
  std::vector<std::string> added_prefixes;
};

}  // namespace walcat::plugin::wal2json
