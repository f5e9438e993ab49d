#include "walcat/format/debezium/substitutes.hpp"

#include <optional>
#include <vector>

#include <fmt/format.h>

#include "walcat/base/encoding.hpp"
#include "walcat/base/text.hpp"
#include "walcat/format/debezium/converter.hpp"
#include "walcat/format/debezium/schema.hpp"
#include "walcat/format/debezium/text.hpp"

namespace walcat::format::debezium {
namespace {

std::string converted(const ColumnType& type, std::string_view text, const Options& options) {
  std::string json;
  return Converter{options, Converter::Style::json}.append(json, type, text).is_null ? "" : json;
}

bool is_computed(std::string_view expression) {
  const std::string_view start = expression.substr(expression.starts_with('(') ? 1 : 0);
  const auto name_size =
      start.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.");
  if (name_size != std::string_view::npos) return name_size > 0 && start[name_size] == '(';
  return start.starts_with("CURRENT_TIME") || start == "CURRENT_DATE" ||
         start.starts_with("LOCALTIME");
}

std::optional<std::string_view> computed_default(const ColumnType& type) {
  using enum ColumnType::Kind;
  switch (type.kind) {
    case json:
      return "{}";
    case uuid:
      return "00000000-0000-0000-0000-000000000000";
    case numeric:
      return "0.0";
    case enumeration:
      return std::nullopt;
    default:
      return type.facts().zero;
  }
}

std::optional<std::string_view> default_text(const ColumnType& type, std::string_view expression) {
  if (expression.empty() || expression.starts_with("NULL::")) return std::nullopt;
  if (is_computed(expression)) return computed_default(type);
  const auto open = expression.find('\'');
  if (type.kind == ColumnType::Kind::enumeration) {
    return open == 0 ? std::optional{expression.substr(1, expression.rfind('\'') - 1)}
                     : std::nullopt;
  }
  if (open == std::string_view::npos)
    return expression == "true" && type.kind == ColumnType::Kind::boolean ? "t" : expression;
  // As in Debezium, the literal ends at the next quote, even at a doubled one.
  const std::string_view literal =
      expression.substr(open + 1, expression.find('\'', open + 1) - open - 1);
  return literal.find_first_of("\r\n") == std::string_view::npos ? std::optional{literal}
                                                                 : std::nullopt;
}

std::string unavailable_item(const ColumnType& type, const Options& options) {
  using enum ColumnType::Kind;
  const std::string& bytes = options.placeholder;
  std::string text = quoted_text(Encoding{}.to_utf8(bytes));
  if (type.kind == hstore) {
    const std::string object = fmt::format("{{{0}:{0}}}", text);
    return options.hstores_as_maps ? object : quoted_text(object);
  }
  if (type.is_array && type.kind == uuid) return quoted_text(uuid_named(bytes));
  const bool is_binary = type.kind == bytea || type.kind == unknown || type.kind == shape;
  if (is_binary && options.binary != Options::Binary::hex) {
    text.clear();
    Converter{options, Converter::Style::json}.append_binary(text, bytes);
    return text;
  }
  const bool is_number = type.kind == int32 || type.kind == int64 ||
                         (type.kind == date && type.unit != ColumnType::Unit::iso_text);
  if (type.is_array && is_number) {
    const std::vector<std::int8_t> numbers{bytes.begin(), bytes.end()};
    return fmt::to_string(fmt::join(numbers, ","));
  }
  ColumnType item = type;
  item.is_array = false;
  return Schema::of(item, options).type == "string" ? text : "";
}

}  // namespace

std::string default_value(const ColumnType& type, std::string_view expression,
                          const Options& options) {
  const auto text = type.takes_default ? default_text(type, expression) : std::nullopt;
  // Connect allows no default for a struct.
  if (!text || Schema::of(type, options).type == "struct") return "";
  return converted(type, *text, options);
}

std::string zero_value(const ColumnType& type, const Options& options) {
  ColumnType plain = type;
  if (type.kind == ColumnType::Kind::timestamptz) plain.modifier = 0;
  if (type.kind == ColumnType::Kind::money) plain.kind = ColumnType::Kind::numeric;
  return converted(plain, plain.is_array ? "{}" : plain.facts().zero, options);
}

std::string unavailable_value(const ColumnType& type, const Options& options) {
  const std::string item = unavailable_item(type, options);
  return type.is_array && !item.empty() ? '[' + item + ']' : item;
}

}  // namespace walcat::format::debezium
