#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "walcat/target/definition.hpp"

namespace walcat::target::duckdb {

/// One of DuckDB's types, and the way of values between it and the source's text.
struct Type {
  enum class Kind : std::uint8_t {
    text,
    boolean,
    integer,
    real,
    double_precision,
    decimal,
    date,
    time,
    timestamp,
    uuid,
    blob,
    json,
    other,
  };

  /// By the name that DuckDB's catalog has.
  static Type named(std::string name);
  /// The type for a source's column. It is text if some common values would not fit another.
  static Type of(const Column& column);

  bool is_text() const { return kind == Kind::text && !is_list; }
  bool has_floats() const { return kind == Kind::real || kind == Kind::double_precision; }
  /// Whether a cast from the other type keeps each value.
  bool includes(const Type& other) const;

  /// Appends the text that DuckDB reads as the source's value. False if the type cannot hold that
  /// value exactly.
  [[nodiscard]] bool import(std::string_view text, std::string& out) const;
  /// An expression for `to_source`, given one for a value of the type.
  std::string exported(const std::string& value) const;
  /// The source's text for an exported value other than NULL.
  std::string to_source(const nlohmann::json& value) const;
  /// For a type that has floats: spells the source's text as `to_source` does.
  std::string respell(std::string_view text) const;

  bool operator==(const Type&) const = default;

  std::string name = "VARCHAR";
  /// For a list, these describe the elements.
  Kind kind = Kind::text;
  std::size_t precision = 0;
  std::size_t scale = 0;
  bool is_list = false;
};

}  // namespace walcat::target::duckdb
