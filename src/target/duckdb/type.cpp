#include "walcat/target/duckdb/type.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/value/literal.hpp"
#include "walcat/value/number.hpp"

namespace walcat::target::duckdb {

namespace {

using Kind = Type::Kind;

struct Mapping {
  std::string_view source;
  std::string_view name;
  Kind kind;
};

// Parquet would round an interval, and has no time with a zone.
constexpr auto mappings = std::to_array<Mapping>({
    {"text", "VARCHAR", Kind::text},
    {"boolean", "BOOLEAN", Kind::boolean},
    {"smallint", "SMALLINT", Kind::integer},
    {"integer", "INTEGER", Kind::integer},
    {"bigint", "BIGINT", Kind::integer},
    {"oid", "UINTEGER", Kind::integer},
    {"real", "FLOAT", Kind::real},
    {"double precision", "DOUBLE", Kind::double_precision},
    {"date", "DATE", Kind::date},
    {"time without time zone", "TIME", Kind::time},
    {"timestamp without time zone", "TIMESTAMP", Kind::timestamp},
    {"timestamp with time zone", "TIMESTAMP WITH TIME ZONE", Kind::timestamp},
    {"uuid", "UUID", Kind::uuid},
    {"bytea", "BLOB", Kind::blob},
    {"json", "JSON", Kind::json},
    {"jsonb", "JSON", Kind::json},
});

constexpr std::size_t most_digits = 38;
constexpr std::string_view source_era = " BC";
constexpr std::string_view own_era = " (BC)";

struct Spelling {
  std::string name;
  /// 0 if it has none, or a negative scale.
  std::size_t precision = 0;
  std::size_t scale = 0;
  bool is_list = false;
};

Spelling parse_spelling(std::string name) {
  Spelling spelling{.is_list = name.ends_with("[]")};
  if (spelling.is_list) name.resize(name.size() - 2);
  if (const std::size_t open = name.find('('); open != std::string::npos) {
    const std::size_t size = name.find(')', open) - open;
    const auto parts = split(std::string_view{name}.substr(open + 1, size - 1), ',');
    if (const auto scale = parts.size() == 2 ? parse_number<std::size_t>(parts[1]) : std::nullopt) {
      spelling.precision = parse_number<std::size_t>(parts[0]).value_or(0);
      spelling.scale = *scale;
    }
    name.erase(open, size + 1);
  }
  std::erase(name, '"');  // Server 16 quotes "json".
  spelling.name = std::move(name);
  return spelling;
}

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

bool fits_decimal(std::string_view text, const Type& type) {
  if (!value::is_finite(text)) return false;
  consume(text, "-");
  consume(text, "0");
  const std::size_t whole = std::min(text.find('.'), text.size());
  return whole <= type.precision - type.scale && text.size() <= whole + 1 + type.scale;
}

bool import_date(std::string_view text, const Type& type, std::string& out) {
  // DuckDB rounds the timestamps of much later years as it prints them.
  constexpr std::size_t most_year_digits = 5;
  if (type.kind == Kind::timestamp && text != "infinity" && text.find('-') > most_year_digits)
    return false;
  if (!text.ends_with(source_era)) {
    out += text;
    return true;
  }
  text.remove_suffix(source_era.size());
  const std::string_view date = text.substr(0, text.find(' '));
  out.append(date).append(own_era).append(text.substr(date.size()));
  return true;
}

bool import_scalar(std::string_view text, const Type& type, std::string& out) {
  switch (type.kind) {
    case Kind::real:
    case Kind::double_precision:
      // DuckDB's compression takes the two zeros for one, and could turn 0 into -0.
      if (text == "-0") text = "0";
      break;
    case Kind::decimal:
      if (!fits_decimal(text, type)) return false;
      break;
    case Kind::date:
    case Kind::timestamp:
      return import_date(text, type, out);
    case Kind::time:
      if (text.starts_with("24")) return false;
      break;
    case Kind::blob:
      if (!consume(text, "\\x")) return false;
      for (; text.size() >= 2; text.remove_prefix(2)) out.append("\\x").append(text.substr(0, 2));
      break;
    case Kind::json:
      // The source's json takes half of a surrogate pair.
      if ((contains(text, "\\ud") || contains(text, "\\uD")) && !nlohmann::json::accept(text))
        return false;
      break;
    default:
      break;
  }
  out += text;
  return true;
}

/// The shortest digits that give the number back, laid out as the source does it.
template <std::floating_point Float>
std::string float_text(std::string_view text) {
  const std::optional<Float> number = value::parse_float<Float>(text);
  if (!number) return std::string{text};
  if (std::isnan(*number)) return "NaN";
  if (std::isinf(*number)) return *number < 0 ? "-Infinity" : "Infinity";
  if (*number == 0) return "0";
  const auto size = static_cast<double>(std::abs(*number));
  const bool is_fixed = std::abs(*number) >= static_cast<Float>(1e-4) &&
                        size < std::pow(10.0, std::numeric_limits<Float>::digits10);
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), std::to_address(digits.end()), *number,
                        is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
              .ptr};
}

std::string bytea_text(std::string_view blob) {
  std::string text = "\\x";
  while (!blob.empty()) {
    const bool is_escaped = blob.size() >= 4 && consume(blob, "\\x");
    text += is_escaped ? lower_case(blob.substr(0, 2))
                       : fmt::format("{:02x}", static_cast<unsigned char>(blob.front()));
    blob.remove_prefix(is_escaped ? 2 : 1);
  }
  return text;
}

std::string scalar_to_source(std::string text, Kind kind) {
  if (kind == Kind::boolean) return text.substr(0, 1);
  if (kind == Kind::real) return float_text<float>(text);
  if (kind == Kind::double_precision) return float_text<double>(text);
  if (kind == Kind::blob) return bytea_text(text);
  if (kind == Kind::decimal && (text.starts_with('.') || text.starts_with("-.")))
    text.insert(text.find('.'), 1, '0');
  if ((kind == Kind::date || kind == Kind::timestamp) && contains(text, own_era))
    text.erase(text.find(own_era), own_era.size()).append(source_era);
  return text;
}

bool needs_quotes(std::string_view element) {
  return element.empty() || element.find_first_of("{},\"\\") != std::string_view::npos ||
         element.find_first_of(white_space) != std::string_view::npos ||
         (element.size() == 4 && lower_case(element) == "null");
}

}  // namespace

Type Type::named(std::string name) {
  const Spelling spelling = parse_spelling(name);
  const auto* const mapping = std::ranges::find(mappings, spelling.name, &Mapping::name);
  const Kind otherwise = spelling.name == "DECIMAL" ? Kind::decimal : Kind::other;
  return {std::move(name), mapping != mappings.end() ? mapping->kind : otherwise,
          spelling.precision, spelling.scale, spelling.is_list};
}

Type Type::of(const Column& column) {
  const auto [source, precision, scale, is_list] = parse_spelling(column.base_type);
  const auto* const mapping = std::ranges::find(mappings, source, &Mapping::source);
  std::string name{(mapping != mappings.end() ? *mapping : mappings.front()).name};
  if (source == "numeric" && precision > 0 && precision <= most_digits && scale <= precision)
    name = fmt::format("DECIMAL({},{})", precision, scale);
  // An array of arrays has elements of any shape.
  return named(is_list && !source.ends_with("[]") ? name + "[]" : name);
}

bool Type::includes(const Type& other) const {
  return kind == Kind::decimal && kind == other.kind && is_list == other.is_list &&
         scale == other.scale && precision >= other.precision;
}

bool Type::import(std::string_view text, std::string& out) const {
  if (!is_list) return import_scalar(text, *this, out);
  // A list has one dimension, and begins at 1.
  if (!text.starts_with('{') || text.starts_with("{{")) return false;
  bool fits = true;
  std::string imported;
  value::walk_array(
      text, ',',
      [&](char mark) { out += std::string_view{"[,]"}[std::string_view{"{,}"}.find(mark)]; },
      [&](std::optional<std::string_view> element) {
        if (!element) {
          out += "NULL";
          return;
        }
        imported.clear();
        fits = fits && import_scalar(*element, *this, imported);
        append_quoted(out, imported);
      });
  return fits;
}

std::string Type::exported(const std::string& value) const {
  return is_list ? fmt::format("list_transform({}, lambda e: e::VARCHAR)", value)
                 : value + "::VARCHAR";
}

std::string Type::to_source(const nlohmann::json& value) const {
  if (!is_list) return scalar_to_source(value, kind);
  std::string array = "{";
  for (const nlohmann::json& element : value) {
    if (array.size() > 1) array += ',';
    const std::string text = element.is_null() ? "NULL" : scalar_to_source(element, kind);
    if (!element.is_null() && needs_quotes(text)) {
      append_quoted(array, text);
    } else {
      array += text;
    }
  }
  return array + '}';
}

std::string Type::respell(std::string_view text) const {
  std::string result{text.substr(0, text.find('=') + 1)};  // An array's bounds.
  value::walk_array(
      text, ',', [&](char mark) { result += mark; },
      [&](std::optional<std::string_view> number) {
        result += number ? scalar_to_source(std::string{*number}, kind) : "NULL";
      });
  return result;
}

}  // namespace walcat::target::duckdb
