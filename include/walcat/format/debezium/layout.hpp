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
  /// Among the table's columns.
  std::size_t index = 0;
  std::string name;
  /// A comma, the name as JSON, and a colon.
  std::string member;
  ColumnType type;
  bool is_optional = true;
  /// A null in a record reaches a consumer as a null.
  bool keeps_null = true;
  /// JSON, or empty.
  std::string default_value;
  /// JSON, for when the server has not sent the column.
  std::string absent;

  // Filled in as they are needed.
  /// JSON, or empty if the type has no placeholder.
  std::optional<std::string> unavailable;
  /// By `Loss`.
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
  /// Reports what the records will lack.
  Layout(const change::Table& table, const Options& options, const change::Context& context);

  // How a key and a value begin with their schemas. The relaxed ones allow nulls everywhere, for a
  // row that has one where the catalog no longer does, or where Debezium would fail.
  const std::string& key_head(bool is_relaxed);
  const std::string& value_head(bool is_relaxed);

  Destination destination;
  /// The members "schema" and "table" of a record's source.
  std::string source_names;
  std::vector<Field> fields;
  /// Places in `fields`, in the key's order. Empty if there is no key.
  std::vector<std::size_t> key;
  /// An update or a delete tells what the key was.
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

/// Reports those of message.key.columns that name no column in the catalog.
void check_key_patterns(const Options& options, const change::Context& context);

}  // namespace walcat::format::debezium
