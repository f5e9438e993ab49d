#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/format/debezium/column_type.hpp"

namespace walcat::format::debezium {

/// One of Kafka Connect's schemas. The members are in the order in which the converter writes them.
struct Schema {
  static Schema of(const ColumnType& type, const Options& options);

  /// These return the schema as JSON. With a `field` name, it describes a field of a struct.
  std::string required(std::string_view field) const { return text(false, field); }
  std::string optional(std::string_view field) const { return text(true, field); }
  std::string text(bool is_optional, std::string_view field = {}) const;
  /// How a key or a value with this schema begins. Its payload and a closing brace follow.
  std::string head() const;

  std::string_view type;
  /// The JSON members for what the type contains, such as "fields" or "items", each after a comma.
  std::string content;
  std::string name;
  int version = 0;
  std::string_view doc;
  /// These two are JSON, or empty.
  std::string parameters;
  std::string default_value;
};

/// `fields` are results of Schema::text. A version of 0 is left out.
Schema struct_of(const std::vector<std::string>& fields, std::string name, int version);
/// The schema of a change record's value. `row` is the schema of "before" and "after".
Schema envelope_schema(const Schema& row, const std::string& topic);
Schema message_key_schema();
Schema message_schema(const Options& options);
Schema transaction_key_schema();
Schema transaction_schema();

}  // namespace walcat::format::debezium
