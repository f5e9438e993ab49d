#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "walcat/catalog/relation.hpp"

namespace walcat::catalog {

/// A type and its modifier.
using TypeKey = std::pair<Oid, std::int32_t>;

struct Label {
  Oid oid = 0;
  std::string text;
  Xid written_by = 0;
  /// The label's place in the enum's sort order, from 1.
  std::size_t rank = 0;

  bool operator==(const Label&) const = default;
};

struct DataType {
  /// What to_jsonb() does with a type that has a cast to json.
  enum class JsonCast : std::uint8_t { none, hstore, other };

  Oid oid = 0;
  QualifiedName name;            ///< "pg_catalog" and "varchar"
  std::string with_modifier;     ///< "character varying(20)"
  std::string without_modifier;  ///< "character varying", as test_decoding names it.
  /// As pg_type.typtype.
  char kind = 'b';
  char delimiter = ',';  ///< Between values of this type in an array.
  JsonCast json_cast = JsonCast::none;

  /// For a domain: its base type.
  std::optional<TypeKey> base;
  bool not_null = false;
  /// For an array: the type of its elements.
  Oid element = 0;
  /// For a range or a multirange: the type of its bounds.
  Oid subtype = 0;
  /// For a composite type: the OID of its pg_class row, and its fields, dropped ones included.
  Oid relation = 0;
  std::vector<Column> fields;
  /// For an enum: its labels in the order of their OIDs, which is the order of their creation.
  std::vector<Label> labels;
  /// For money: how many digits the server's locale puts after the decimal point.
  std::size_t money_digits = 0;
  /// For citext: the database's locale gives letters beyond ASCII a case too.
  bool folds_all_letters = false;

  bool is_enum() const { return kind == 'e'; }
  bool is_composite() const { return kind == 'c'; }

  bool operator==(const DataType&) const = default;
};

}  // namespace walcat::catalog
