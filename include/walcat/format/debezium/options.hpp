#pragma once

#include <cstdint>
#include <optional>
#include <regex>
#include <string>
#include <vector>

#include "walcat/plugin/options.hpp"

namespace walcat::format::debezium {

/// The connector's options, with its defaults.
struct Options {
  enum class Decimals : std::uint8_t { precise, as_double, as_string };
  enum class Times : std::uint8_t {
    adaptive,
    adaptive_time_microseconds,
    connect,
    isostring,
    microseconds,
    nanoseconds,
  };
  enum class Binary : std::uint8_t { bytes, base64, base64_url_safe, hex };

  struct KeyColumn {
    /// As the user has it: "schema.table:column".
    std::string text;
    /// Matches "schema.table.column".
    std::regex regex;
  };

  /// Throws `refused` for an unknown option or a bad value.
  static Options parse(const plugin::Options& given);

  /// `op` is the letter in a record.
  bool skips(char op) const { return skipped ? skipped->find(op) != std::string::npos : op == 't'; }

  std::string prefix;
  Decimals decimals = Decimals::precise;
  Times times = Times::adaptive;
  Binary binary = Binary::bytes;
  bool intervals_as_strings = false;
  bool hstores_as_maps = false;
  bool unknown_types = false;
  bool tombstones = true;
  /// The letters of skipped.operations, if the user has given that option.
  std::optional<std::string> skipped;
  std::string placeholder = "__debezium_unavailable_value";
  bool transaction_metadata = false;
  /// The patterns of message.key.columns. A key has its columns in this order.
  std::vector<KeyColumn> key_columns;

  // These are options of Kafka Connect's JSON converter, and not of the connector.
  bool key_schemas = true;
  bool value_schemas = true;
  bool defaults_replace_nulls = true;
};

}  // namespace walcat::format::debezium
