#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "walcat/format/debezium/column_type.hpp"
#include "walcat/format/json_text.hpp"
#include "walcat/value/number.hpp"

namespace walcat::format::debezium {

/// Why a record does not say what a column holds.
enum class Loss : std::uint8_t {
  none,
  no_number,
  unreadable,
  dimensions,
  out_of_range,
  infinite_date,
  end_of_day,
  time_fraction,
  interval_rounding,
  bit_count,
  // These do not come from converting a value.
  replaced_null,
  unavailable,
  left_behind,
  key_not_sent,
  lossy_key,
};

/// Writes values, given their text under the format's session settings.
class Converter {
 public:
  /// `header` is for a key in a Kafka header. That is nearly JSON, but has decimals and Kafka
  /// Connect's own time types as text.
  enum class Style : std::uint8_t { json, header };

  struct Outcome {
    Loss loss = Loss::none;
    /// The value has become null.
    bool is_null = false;
    bool has_null_item = false;
  };

  Converter(const Options& options, Style style) : options_(options), style_(style) {}

  Outcome append(std::string& out, const ColumnType& type, std::string_view text);
  /// Appends the bytes in the form that binary.handling.mode chooses.
  void append_binary(std::string& out, std::string_view bytes) const;

 private:
  // Where these return false, they have appended nothing.
  /// As append_scalar, and notes a failure as a loss.
  bool append_readable(std::string& out, const ColumnType& type, std::string_view text);
  bool append_scalar(std::string& out, const ColumnType& type, std::string_view text);
  bool append_numeric(std::string& out, const ColumnType& type, std::string_view text);
  bool append_decimal(std::string& out, const ColumnType& type, value::Decimal number) const;
  template <std::floating_point Float>
  bool append_float(std::string& out, std::string_view text) const;
  bool append_point(std::string& out, std::string_view text) const;
  void append_shape(std::string& out, std::string_view text) const;
  bool append_date(std::string& out, const ColumnType& type, std::string_view text);
  bool append_time(std::string& out, const ColumnType& type, std::string_view text);
  bool append_timestamp(std::string& out, const ColumnType& type, std::string_view text);
  bool append_interval(std::string& out, std::string_view text);
  void append_array(std::string& out, const ColumnType& type, std::string_view text);
  bool append_map(std::string& out, std::string_view text) const;

  bool writes_connect_times_as_text() const {
    return style_ == Style::header && options_.times == Options::Times::connect;
  }
  Escapes escapes() const {
    return style_ == Style::json ? Escapes::connect : Escapes::connect_header;
  }
  std::string_view quotes_for_nan() const { return style_ == Style::json ? "\"" : ""; }

  const Options& options_;
  Style style_;
  Outcome outcome_;
};

}  // namespace walcat::format::debezium
