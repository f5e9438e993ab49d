#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "walcat/change/context.hpp"
#include "walcat/change/table.hpp"
#include "walcat/format/debezium/column_type.hpp"
#include "walcat/format/debezium/options.hpp"

namespace walcat::format::debezium {

/// A column that records show. Text is in UTF-8.
struct Field {
  /// The column's index among the table's columns.
  std::size_t index = 0;
  std::string name;
  /// A comma, the name as JSON, and a colon.
  std::string member;
  ColumnType type;
  bool is_optional = true;
  /// A null in a record reaches a consumer as a null.
  bool keeps_null = true;
  /// The column's default as JSON, or empty.
  std::string default_value;
  /// The JSON to write when the server has not sent the column.
  std::string absent;

  // Filled in as they are needed.
  /// The placeholder for an unchanged TOAST value, as JSON; empty if the type has none.
  std::optional<std::string> unavailable;
  /// Which kinds of `Loss` have been reported for this column.
  std::bitset<16> reported;
};

/// Where records go. The schema and the table are for --topic.
struct Destination {
  std::string topic;
  std::string schema;
  std::string table;
};

/// All that a table's records have in common, worked out once.
class Layout {
 public:
  /// Warns of anything in the table that the records will lack.
  Layout(const change::Table& table, const Options& options, const change::Context& context);

  // The text before the payload of a key or a value, which holds the schema. A relaxed schema
  // allows nulls everywhere. It is for a row with a null in a column that is NOT NULL by now, or on
  // which Debezium would fail.
  const std::string& key_head(bool is_relaxed);
  const std::string& value_head(bool is_relaxed);

  Destination destination;
  /// The members "schema" and "table" of a record's source.
  std::string source_names;
  std::vector<Field> fields;
  /// Places in `fields`, in the key's order. Empty if there is no key.
  std::vector<std::size_t> key;
  /// Whether the server's messages for updates and deletes tell the row's old key.
  bool is_key_logged = true;

 private:
  void add_field(const change::Table& table, const change::Column& column,
                 const change::Context& context);
  void choose_key(const change::Table& table, const change::Context& context);
  std::string field_schema(const Field& field, bool is_relaxed) const;

  const Options& options_;
  std::array<std::string, 2> key_heads_;
  std::array<std::string, 2> value_heads_;
};

std::string table_topic(const std::string& prefix, const std::string& schema,
                        const std::string& table);
std::string source_names_of(std::string_view schema, std::string_view table);

/// Reports the patterns in message.key.columns that match no column in the catalog.
void check_key_patterns(const Options& options, const change::Context& context);

}  // namespace walcat::format::debezium
