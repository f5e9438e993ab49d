#include "walcat/value/type.hpp"

#include <algorithm>
#include <array>

#include "walcat/base/text.hpp"

namespace walcat::value {
namespace {

using enum Type::Kind;

struct BuiltIn {
  Oid own;
  Oid of_array;
  std::string_view catalog_name;
  std::string_view sql_name;
  Type::Kind kind;
};

constexpr auto special_types = std::to_array<BuiltIn>({
    {16, 1000, "bool", "boolean", boolean},
    {17, 1001, "bytea", "bytea", bytea},
    {20, 1016, "int8", "bigint", wide_number},
    {21, 1005, "int2", "smallint", number},
    {22, 1006, "int2vector", "int2vector", int2vector},
    {23, 1007, "int4", "integer", number},
    {26, 1028, "oid", "oid", oid},
    {30, 1013, "oidvector", "oidvector", oidvector},
    {114, 199, "json", "json", json},
    {603, 1020, "box", "box", box},
    {700, 1021, "float4", "real", number},
    {701, 1022, "float8", "double precision", number},
    {1114, 1115, "timestamp", "timestamp without time zone", timestamp},
    {1184, 1185, "timestamptz", "timestamp with time zone", timestamptz},
    {1700, 1231, "numeric", "numeric", wide_number},
    {3802, 3807, "jsonb", "jsonb", json},
});

/// The arrays of all other built-in types, in any version from 10.
constexpr auto text_arrays = std::to_array<Oid>(
    {143,  271,  629,  651,  719,  775,  791,  1002, 1003, 1008, 1009, 1010, 1011,
     1012, 1014, 1015, 1017, 1018, 1019, 1023, 1024, 1025, 1027, 1034, 1040, 1041,
     1182, 1183, 1187, 1270, 1561, 1563, 2201, 2207, 2208, 2209, 2210, 2211, 2949,
     2951, 3221, 3643, 3644, 3645, 3735, 3770, 3905, 3907, 3909, 3911, 3913, 3927,
     4073, 4090, 4097, 4192, 5039, 6150, 6151, 6152, 6153, 6155, 6157, 6442, 6491});

template <typename Key>
Type::Kind kind_by(Key BuiltIn::* member, Key key) {
  const auto* const found = std::ranges::find(special_types, key, member);
  return found != special_types.end() ? found->kind : text;
}

}  // namespace

Type type_by_oid(Oid oid) {
  if (const auto element = kind_by(&BuiltIn::of_array, oid); element != text)
    return {element, true};
  return {kind_by(&BuiltIn::own, oid), std::ranges::binary_search(text_arrays, oid)};
}

Type type_by_catalog_name(std::string_view name) {
  const bool array = name.starts_with('_');
  return {kind_by(&BuiltIn::catalog_name, name.substr(array ? 1 : 0)), array};
}

Type type_by_sql_name(std::string_view name) {
  if (contains(name, ".")) return {};
  const bool array = name.ends_with("[]");
  if (array) name.remove_suffix(2);
  // Server 16 knows "json" as a keyword, and so quotes it.
  if (name.size() > 2 && name.starts_with('"')) name = name.substr(1, name.size() - 2);
  return {kind_by(&BuiltIn::sql_name, name), array};
}

}  // namespace walcat::value
