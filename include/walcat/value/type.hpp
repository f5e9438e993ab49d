#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace walcat::value {

using Oid = std::uint32_t;

/// What a format has to know of a type. Only built-in types are told apart from text.
struct Type {
  enum class Kind : std::uint8_t {
    text,
    boolean,
    number,       ///< A number that a double holds exactly.
    wide_number,  ///< bigint and numeric.
    oid,
    json,
    timestamp,
    timestamptz,
    bytea,
    box,
    int2vector,
    oidvector,
  };

  Kind kind = Kind::text;
  /// For an array, `kind` describes the elements.
  bool array = false;
};

/// The structure of a type's values, as to_jsonb() sees it. A domain has its base type's structure.
struct Structure {
  enum class Kind : std::uint8_t { built_in, array, composite, hstore };

  Kind kind = Kind::built_in;
  Type type;             ///< For `built_in`. Any type that is shown as a string counts as text.
  char delimiter = ',';  ///< Of an array.
  /// An array's element, or a composite's fields.
  std::vector<Structure> parts;
  std::string field_name;
};

/// The types and tables whose OIDs are fixed in PostgreSQL's source have lower numbers.
inline constexpr Oid first_own_oid = 10000;

/// Built-in types have the same number on every server.
Type type_by_oid(Oid oid);
/// By the name of a type in pg_catalog: "int4", "_int4".
Type type_by_catalog_name(std::string_view name);
/// By what SQL calls it under an empty search_path: "integer", "integer[]", "public.mood".
Type type_by_sql_name(std::string_view name);

}  // namespace walcat::value
