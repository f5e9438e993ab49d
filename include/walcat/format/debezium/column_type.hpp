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
  /// The unit in which a date, a time or a timestamp is written.
  enum class Unit : std::uint8_t { milliseconds, microseconds, nanoseconds, iso_text };

  /// What holds for all columns of a kind.
  struct Facts {
    Kind kind = Kind::unknown;
    /// The value that stands in for a missing one, in the server's text form.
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
  /// Whether a sparsevec declares more dimensions than that, and so gets 32-bit indexes.
  bool has_long_indexes() const { return modifier > most_short_dimensions; }

  /// For an array, the kind and the modifier describe the elements.
  Kind kind = Kind::unknown;
  std::int32_t modifier = -1;
  /// Set for money, and for a numeric that declares a scale. A negative scale rounds to tens or
  /// more.
  std::optional<std::int32_t> scale;
  /// The type is a bit string whose values can differ in length.
  bool has_varying_bits = false;
  /// How many of the digits of money are the fraction, in the server's locale.
  std::size_t money_digits = 0;
  Unit unit = Unit::microseconds;
  /// An enum's labels, in UTF-8.
  std::vector<std::string> labels;

  bool is_array = false;
  bool has_optional_items = false;
  char delimiter = ',';

  /// Records have the column only with include.unknown.datatypes.
  bool is_unknown = false;
  /// The type has been dropped, and its name in the stream does not tell how to convert its values.
  bool is_gone = false;
  /// The type was a domain that has been dropped, and the form of its values depends on the
  /// domain's modifier, which is now unknown.
  bool has_lost_modifier = false;
  /// The type is a domain with NOT NULL.
  bool not_null = false;
  /// Debezium reads the defaults of only some types.
  bool takes_default = false;
};

}  // namespace walcat::format::debezium
