#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/change/context.hpp"
#include "walcat/change/table.hpp"
#include "walcat/format/debezium/options.hpp"

namespace walcat::format::debezium {

/// A column's type as Debezium sees it. A domain counts as the type that it is based on.
struct ColumnType {
  enum class Kind : std::uint8_t {
    boolean,
    int16,
    int32,
    int64,
    float32,
    float64,
    numeric,
    money,
    string,
    json,
    xml,
    uuid,
    ltree,
    tsvector,
    enumeration,
    hstore,
    bytea,
    bits,
    date,
    time,
    timetz,
    timestamp,
    timestamptz,
    interval,
    point,
    geometry,
    geography,
    vector,
    halfvec,
    sparsevec,
    // Debezium does not know these two.
    shape,  ///< A built-in geometric type other than point.
    unknown,
  };
  /// Of a date, a time or a timestamp.
  enum class Unit : std::uint8_t { milliseconds, microseconds, nanoseconds, iso_text };

  /// What holds for all columns of a kind.
  struct Facts {
    Kind kind = Kind::unknown;
    /// As the server would write the value that stands in for a missing one.
    std::string_view zero;
    // The schema's type and logical name, unless they depend on the column or the options.
    std::string_view schema_type;
    std::string_view logical_name;
  };

  /// The catalog must have been asked for the column's type.
  static ColumnType of(const change::Column& column, const Options& options,
                       const change::Context& context);

  Facts facts() const;

  /// Debezium numbers the elements of a sparsevec with 16 bits.
  static constexpr std::int32_t most_short_dimensions = 32767;
  /// It is a sparsevec that declares more dimensions than that, and so gets 32 bits.
  bool has_long_indexes() const { return modifier > most_short_dimensions; }

  /// The kind and the modifier are those of the elements, if it is an array.
  Kind kind = Kind::unknown;
  std::int32_t modifier = -1;
  /// Of a numeric that declares one, and of money. It is negative for one that rounds to tens or
  /// more.
  std::optional<std::int32_t> scale;
  /// It is a bit string, and its values can differ in length.
  bool has_varying_bits = false;
  /// How many of the digits of money are the fraction, in the server's locale.
  std::size_t money_digits = 0;
  Unit unit = Unit::microseconds;
  /// Of an enum, in UTF-8.
  std::vector<std::string> labels;

  bool is_array = false;
  bool has_optional_items = false;
  char delimiter = ',';

  /// It takes include.unknown.datatypes to get the column.
  bool is_unknown = false;
  /// The catalog no longer has the type, and the stream's name for it says nothing.
  bool is_gone = false;
  /// It was a domain that has been dropped, and the form of its values depends on its modifier.
  bool has_lost_modifier = false;
  /// A domain says so.
  bool not_null = false;
  /// Debezium reads the defaults of only some types.
  bool takes_default = false;
};

}  // namespace walcat::format::debezium
