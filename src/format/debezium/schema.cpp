#include "walcat/format/debezium/schema.hpp"

#include <array>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "walcat/format/debezium/text.hpp"

namespace walcat::format::debezium {
namespace {

using Unit = ColumnType::Unit;

// A field of one of Connect's plain types.
std::string required_field(std::string_view type, std::string_view field) {
  return Schema{type}.required(field);
}
std::string optional_field(std::string_view type, std::string_view field) {
  return Schema{type}.optional(field);
}

Schema array_of(const Schema& items, bool are_optional) {
  return {.type = "array", .content = R"(,"items":)" + items.text(are_optional)};
}

Schema logical(std::string_view type, std::string_view name, std::string parameters = {}) {
  return {.type = type,
          .name = fmt::format("io.debezium.{}", name),
          .version = 1,
          .parameters = std::move(parameters)};
}

Schema connects_own(std::string_view type, std::string_view name) {
  return {
      .type = type, .name = fmt::format("org.apache.kafka.connect.data.{}", name), .version = 1};
}

Schema documented(Schema schema, std::string_view doc) {
  schema.doc = doc;
  return schema;
}

Schema enum_schema(std::string_view labels) {
  return logical("string", "data.Enum", fmt::format(R"({{"allowed":{}}})", quoted_text(labels)));
}

Schema binary_schema(const Options& options) {
  return {options.binary == Options::Binary::bytes ? "bytes" : "string"};
}

Schema decimal_schema(const ColumnType& type, const Options& options) {
  if (options.decimals == Options::Decimals::as_double) return {"double"};
  if (options.decimals == Options::Decimals::as_string) return {"string"};
  if (!type.scale) {
    return documented(
        struct_of({required_field("int32", "scale"), required_field("bytes", "value")},
                  "io.debezium.data.VariableScaleDecimal", 1),
        "Variable scaled decimal");
  }
  Schema schema = connects_own("bytes", "Decimal");
  schema.parameters = fmt::format(R"({{"scale":"{}")", *type.scale);
  if (type.kind == ColumnType::Kind::numeric) {
    schema.parameters += fmt::format(R"(,"connect.decimal.precision":"{}")",
                                     static_cast<std::uint32_t>(type.modifier - 4) >> 16U);
  }
  schema.parameters += '}';
  return schema;
}

/// `name` is Date, Time or Timestamp.
Schema temporal_schema(const ColumnType& type, std::string_view name, const Options& options) {
  constexpr auto prefixes = std::to_array<std::string_view>({"", "Micro", "Nano", "Iso"});
  const bool is_date = type.kind == ColumnType::Kind::date;
  const bool is_small =
      is_date || (type.kind == ColumnType::Kind::time && type.unit == Unit::milliseconds);
  const std::string_view number = is_small ? "int32" : "int64";
  if (options.times == Options::Times::connect) return connects_own(number, name);
  const bool is_text = type.unit == Unit::iso_text;
  const std::string_view prefix =
      is_date && !is_text ? "" : prefixes.at(static_cast<std::size_t>(type.unit));
  return logical(is_text ? "string" : number, fmt::format("time.{}{}", prefix, name));
}

Schema map_of(const Schema& keys, const Schema& values, bool are_optional) {
  return {.type = "map",
          .content = fmt::format(R"(,"keys":{},"values":{})", keys.text(false),
                                 values.text(are_optional))};
}

Schema hstore_schema(const Options& options) {
  return options.hstores_as_maps ? map_of({"string"}, {"string"}, /*are_optional=*/true)
                                 : logical("string", "data.Json");
}

Schema vector_schema(std::string_view number, std::string_view name) {
  Schema schema = logical("array", name);
  schema.content = array_of({number}, /*are_optional=*/false).content;
  return schema;
}

Schema sparse_vector_schema(const ColumnType& type) {
  const Schema index{type.has_long_indexes() ? "int32" : "int16"};
  const Schema elements = map_of(index, {"double"}, /*are_optional=*/false);
  return documented(struct_of({index.required("dimensions"), elements.required("vector")},
                              "io.debezium.data.SparseDoubleVector", 1),
                    "Sparse double vector");
}

Schema postgis_schema(std::string_view name) {
  return documented(struct_of({required_field("bytes", "wkb"), optional_field("int32", "srid")},
                              fmt::format("io.debezium.data.geometry.{}", name), 1),
                    name);
}

Schema scalar_schema(const ColumnType& type, const Options& options) {
  using enum ColumnType::Kind;
  if (const auto [kind, zero, plain, name] = type.facts(); !plain.empty())
    return name.empty() ? Schema{plain} : logical(plain, name);
  switch (type.kind) {
    case numeric:
    case money:
      return decimal_schema(type, options);
    case enumeration:
      return enum_schema(fmt::to_string(fmt::join(type.labels, ",")));
    case hstore:
      return hstore_schema(options);
    case bits:
      return logical("bytes", "data.Bits",
                     fmt::format(R"({{"length":"{}"}})",
                                 type.modifier > 0 ? type.modifier
                                                   : std::numeric_limits<std::int32_t>::max()));
    case date:
      return temporal_schema(type, "Date", options);
    case time:
      return temporal_schema(type, "Time", options);
    case timestamp:
      return temporal_schema(type, "Timestamp", options);
    case interval:
      return options.intervals_as_strings ? logical("string", "time.Interval")
                                          : logical("int64", "time.MicroDuration");
    case point:
      return documented(struct_of({required_field("double", "x"), required_field("double", "y"),
                                   optional_field("bytes", "wkb"), optional_field("int32", "srid")},
                                  "io.debezium.data.geometry.Point", 1),
                        "Geometry (POINT)");
    case geometry:
      return postgis_schema("Geometry");
    case geography:
      return postgis_schema("Geography");
    case vector:
      return vector_schema("double", "data.DoubleVector");
    case halfvec:
      return vector_schema("float", "data.FloatVector");
    case sparsevec:
      return sparse_vector_schema(type);
    default:
      return binary_schema(options);
  }
}

std::string source_field() {
  Schema snapshot = enum_schema(
      "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental");
  snapshot.default_value = R"("false")";
  return struct_of({required_field("string", "version"), required_field("string", "connector"),
                    required_field("string", "name"), required_field("int64", "ts_ms"),
                    snapshot.optional("snapshot"), required_field("string", "db"),
                    optional_field("string", "sequence"), optional_field("int64", "ts_us"),
                    optional_field("int64", "ts_ns"), required_field("string", "schema"),
                    required_field("string", "table"), optional_field("int64", "txId"),
                    optional_field("int64", "lsn"), optional_field("int64", "xmin")},
                   "io.debezium.connector.postgresql.Source", 1)
      .required("source");
}

std::string transaction_field() {
  return struct_of({required_field("string", "id"), required_field("int64", "total_order"),
                    required_field("int64", "data_collection_order")},
                   "event.block", 1)
      .optional("transaction");
}

}  // namespace

Schema Schema::of(const ColumnType& type, const Options& options) {
  const Schema schema = scalar_schema(type, options);
  return type.is_array ? array_of(schema, type.has_optional_items) : schema;
}

Schema struct_of(const std::vector<std::string>& fields, std::string name, int version) {
  return {.type = "struct",
          .content = fmt::format(R"(,"fields":[{}])", fmt::join(fields, ",")),
          .name = std::move(name),
          .version = version};
}

std::string Schema::text(bool is_optional, std::string_view field) const {
  std::string out = fmt::format(R"({{"type":"{}"{},"optional":{})", type, content, is_optional);
  if (!name.empty()) out.append(R"(,"name":)").append(quoted_text(name));
  if (version != 0) out += fmt::format(R"(,"version":{})", version);
  if (!doc.empty()) out.append(R"(,"doc":)").append(quoted_text(doc));
  if (!parameters.empty()) out.append(R"(,"parameters":)").append(parameters);
  if (!default_value.empty()) out.append(R"(,"default":)").append(default_value);
  if (!field.empty()) out.append(R"(,"field":)").append(quoted_text(field));
  return out + '}';
}

std::string Schema::head() const { return fmt::format(R"({{"schema":{},"payload":)", text(false)); }

Schema envelope_schema(const Schema& row, const std::string& topic) {
  static const std::string same_for_all =
      fmt::format("{},{},{},{},{},{}", source_field(), transaction_field(),
                  required_field("string", "op"), optional_field("int64", "ts_ms"),
                  optional_field("int64", "ts_us"), optional_field("int64", "ts_ns"));
  return struct_of({row.optional("before"), row.optional("after"), same_for_all},
                   topic + ".Envelope", 2);
}

Schema message_key_schema() {
  return struct_of({optional_field("string", "prefix")},
                   "io.debezium.connector.postgresql.MessageKey", 1);
}

Schema message_schema(const Options& options) {
  const Schema message =
      struct_of({optional_field("string", "prefix"), binary_schema(options).optional("content")},
                "io.debezium.connector.postgresql.Message", 1);
  return struct_of({required_field("string", "op"), optional_field("int64", "ts_ms"),
                    source_field(), transaction_field(), message.required("message")},
                   "io.debezium.connector.postgresql.MessageValue", 1);
}

Schema transaction_key_schema() {
  return struct_of({required_field("string", "id")},
                   "io.debezium.connector.common.TransactionMetadataKey", 1);
}

Schema transaction_schema() {
  const Schema collection = struct_of(
      {required_field("string", "data_collection"), required_field("int64", "event_count")},
      "event.collection", 1);
  return struct_of({required_field("string", "status"), required_field("string", "id"),
                    optional_field("int64", "event_count"),
                    array_of(collection, /*are_optional=*/true).optional("data_collections"),
                    required_field("int64", "ts_ms")},
                   "io.debezium.connector.common.TransactionMetadataValue", 1);
}

}  // namespace walcat::format::debezium
