#include "walcat/format/debezium/column_type.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

namespace walcat::format::debezium {
namespace {

using Kind = ColumnType::Kind;

/// Whether Debezium's schema for an array of the type allows null items, or leaves the column out.
enum class Items : std::uint8_t { optional, required, left_out };

struct NamedType {
  std::string_view name;
  Kind kind = Kind::unknown;
  Items items = Items::optional;
  bool takes_default = false;
};

constexpr NamedType with_default(std::string_view name, Kind kind, Items items = Items::optional) {
  return {name, kind, items, true};
}

constexpr auto built_in_types = std::to_array<NamedType>({
    with_default("bool", Kind::boolean),
    with_default("int2", Kind::int16),
    with_default("int4", Kind::int32),
    with_default("int8", Kind::int64),
    with_default("float4", Kind::float32),
    with_default("float8", Kind::float64),
    with_default("numeric", Kind::numeric),
    with_default("text", Kind::string),
    with_default("varchar", Kind::string),
    with_default("bpchar", Kind::string),
    with_default("json", Kind::json),
    with_default("jsonb", Kind::json),
    with_default("xml", Kind::xml, Items::left_out),
    with_default("uuid", Kind::uuid),
    with_default("bit", Kind::bits),
    with_default("varbit", Kind::bits, Items::left_out),
    with_default("date", Kind::date),
    with_default("time", Kind::time),
    with_default("timestamp", Kind::timestamp),
    with_default("timestamptz", Kind::timestamptz),
    with_default("interval", Kind::interval, Items::left_out),
    {"timetz", Kind::timetz},
    {"oid", Kind::int64},
    {"money", Kind::money, Items::left_out},
    {"char", Kind::string},
    {"name", Kind::string, Items::left_out},
    {"inet", Kind::string},
    {"cidr", Kind::string},
    {"macaddr", Kind::string},
    {"macaddr8", Kind::string},
    {"int4range", Kind::string},
    {"int8range", Kind::string},
    {"numrange", Kind::string},
    {"daterange", Kind::string},
    {"tsrange", Kind::string},
    {"tstzrange", Kind::string},
    {"bytea", Kind::bytea},
    {"tsvector", Kind::tsvector, Items::required},
    {"point", Kind::point, Items::left_out},
    {"box", Kind::shape, Items::required},
    {"line", Kind::shape, Items::required},
    {"lseg", Kind::shape, Items::required},
    {"path", Kind::shape, Items::required},
    {"polygon", Kind::shape, Items::required},
    {"circle", Kind::shape, Items::required},
});

/// Debezium knows these by their names, in any schema.
constexpr auto extension_types = std::to_array<NamedType>({
    {"hstore", Kind::hstore},
    {"citext", Kind::string},
    {"ltree", Kind::ltree},
    {"isbn", Kind::string, Items::required},
    {"geometry", Kind::geometry},
    {"geography", Kind::geography},
    {"vector", Kind::vector, Items::required},
    {"halfvec", Kind::halfvec, Items::required},
    {"sparsevec", Kind::sparsevec, Items::required},
});

constexpr auto kind_facts = std::to_array<ColumnType::Facts>({
    {Kind::boolean, "", "boolean"},
    {Kind::int16, "0", "int16"},
    {Kind::int32, "0", "int32"},
    {Kind::int64, "0", "int64"},
    {Kind::float32, "0", "float"},
    {Kind::float64, "0", "double"},
    {Kind::numeric, "0"},
    {Kind::string, "", "string"},
    {Kind::json, "", "string", "data.Json"},
    {Kind::xml, "", "string", "data.Xml"},
    {Kind::uuid, "", "string", "data.Uuid"},
    {Kind::ltree, "", "string", "data.Ltree"},
    {Kind::tsvector, "", "string", "data.Tsvector"},
    {Kind::bytea, "\\x"},
    {Kind::date, "1970-01-01"},
    {Kind::time, "00:00:00"},
    {Kind::timetz, "00:00:00", "string", "time.ZonedTime"},
    {Kind::timestamp, "1970-01-01"},
    {Kind::timestamptz, "1970-01-01", "string", "time.ZonedTimestamp"},
    {Kind::interval, "00:00:00"},
    {Kind::point, "(0,0)"},
    {Kind::geometry, "010700000000000000"},  // An empty collection.
    {Kind::geography, "010700000000000000"},
    {Kind::vector, "[]"},
    {Kind::halfvec, "[]"},
    {Kind::sparsevec, "{}/0"},
});

NamedType find_named(std::string_view schema, std::string_view name) {
  const auto types = schema == "pg_catalog" ? std::span<const NamedType>{built_in_types}
                                            : std::span<const NamedType>{extension_types};
  const auto found = std::ranges::find(types, name, &NamedType::name);
  return found != types.end() ? *found : NamedType{.items = Items::required};
}

ColumnType::Unit unit_of(const ColumnType& type, Options::Times mode) {
  using enum ColumnType::Unit;
  switch (mode) {
    case Options::Times::connect:
      return milliseconds;
    case Options::Times::isostring:
      return iso_text;
    case Options::Times::microseconds:
      return microseconds;
    case Options::Times::nanoseconds:
      return nanoseconds;
    case Options::Times::adaptive_time_microseconds:
      if (type.kind == Kind::time) return microseconds;
      break;
    case Options::Times::adaptive:
      break;
  }
  return type.modifier >= 0 && type.modifier <= 3 ? milliseconds : microseconds;
}

/// The scale is in the low 11 bits of the modifier minus VARHDRSZ (4), as a signed number.
std::optional<std::int32_t> numeric_scale(std::int32_t modifier) {
  if (modifier < 4) return std::nullopt;
  const std::int32_t bits = (modifier - 4) % 2048;
  return bits < 1024 ? bits : bits - 2048;
}

/// Follows a column's type through its domains and its array to the type of the single values.
class TypeResolver {
 public:
  TypeResolver(const change::Column& column, const change::Context& context)
      : context_(context), type_{.modifier = column.type_modifier} {
    const catalog::DataType* found = context.type_of(column);
    const bool is_domain = found != nullptr && found->base;
    type_.not_null = is_domain && found->not_null;
    found = below_domains(found);
    if (found != nullptr && found->element != 0) {
      type_.is_array = true;
      found = context.catalog().type(found->element);
    }
    found != nullptr ? describe(*found) : describe_dropped(column.base_type);
    type_.takes_default = named_.takes_default && !is_domain && !type_.is_array;
  }

  ColumnType finish(const Options& options) && {
    type_.kind = named_.kind;
    type_.has_optional_items = named_.items != Items::required;
    type_.is_unknown = type_.kind == Kind::unknown || type_.kind == Kind::shape ||
                       (type_.is_array && named_.items == Items::left_out);
    type_.has_varying_bits =
        type_.kind == Kind::bits && (named_.name == "varbit" || type_.modifier < 0);
    if (type_.kind == Kind::bits && type_.modifier == 1) type_.kind = Kind::boolean;
    if (type_.kind == Kind::numeric) type_.scale = numeric_scale(type_.modifier);
    if (type_.kind == Kind::money)
      type_.scale = std::max(static_cast<std::int32_t>(type_.money_digits), 2);
    type_.unit = unit_of(type_, options.times);
    return std::move(type_);
  }

 private:
  const catalog::DataType* below_domains(const catalog::DataType* type) {
    while (type != nullptr && type->base) {
      if (type_.modifier == -1) type_.modifier = type->base->second;
      type = context_.catalog().type(type->base->first);
    }
    return type;
  }

  void describe(const catalog::DataType& type) {
    // A user's composite type may well have the name "vector".
    named_ = find_named(type.name.schema, type.is_composite() ? "" : type.name.name);
    type_.delimiter = type.delimiter;
    type_.money_digits = type.money_digits;
    if (!type.is_enum()) return;
    named_ = {.kind = Kind::enumeration,
              .items = Items::required,
              .takes_default = type.without_modifier == "public." + type.name.name};
    for (const catalog::Label& label : type.labels) type_.labels.push_back(label.text);
  }

  // The catalog no longer has the type. `name` is from the stream, and for a domain names its base.
  void describe_dropped(const change::QualifiedName& name) {
    type_.is_array = name.name.starts_with('_');
    named_ = find_named(name.schema, name.name.substr(type_.is_array ? 1 : 0));
    type_.is_gone =
        named_.kind == Kind::unknown || named_.kind == Kind::shape || named_.kind == Kind::money;
    constexpr std::array with_modifiers{Kind::numeric, Kind::bits, Kind::time, Kind::timestamp};
    type_.has_lost_modifier = std::ranges::count(with_modifiers, named_.kind) > 0;
    if (!type_.is_gone) return;
    type_.is_array = false;
    named_ = {.kind = Kind::string};
  }

  const change::Context& context_;
  ColumnType type_;
  NamedType named_;
};

}  // namespace

ColumnType ColumnType::of(const change::Column& column, const Options& options,
                          const change::Context& context) {
  return TypeResolver{column, context}.finish(options);
}

ColumnType::Facts ColumnType::facts() const {
  const auto* const found = std::ranges::find(kind_facts, kind, &Facts::kind);
  return found != kind_facts.end() ? *found : Facts{kind};
}

}  // namespace walcat::format::debezium
