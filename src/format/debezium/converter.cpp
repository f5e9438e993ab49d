#include "walcat/format/debezium/converter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <span>
#include <utility>

#include "walcat/base/text.hpp"
#include "walcat/value/geometry.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::format::debezium {
namespace {

template <std::integral Integer>
bool append_integer(std::string& out, std::string_view text) {
  const auto number = parse_number<Integer>(text);
  if (number) append_number(out, *number);
  return number.has_value();
}

/// As Java prints it, with NaN and the infinities between `quotes`.
template <std::floating_point Float>
void append_java_float(std::string& out, Float number, std::string_view quotes) {
  if (!std::isfinite(number)) {
    const std::string_view infinity = number < 0 ? "-Infinity" : "Infinity";
    out.append(quotes).append(std::isnan(number) ? "NaN" : infinity).append(quotes);
    return;
  }
  const Float size = std::abs(number);
  const bool is_plain = size == 0 || (size >= static_cast<Float>(1e-3) && size < 10'000'000);
  const auto style = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 40> room{};
  const std::string_view shortest{room.begin(),
                                  std::to_chars(room.begin(), room.end(), number, style).ptr};
  const std::string_view mantissa = shortest.substr(0, shortest.find('e'));
  out.append(mantissa).append(contains(mantissa, ".") ? "" : ".0");
  if (is_plain) return;
  const std::string_view exponent = shortest.substr(mantissa.size() + 1);
  out.append(exponent.front() == '-' ? "E-" : "E");
  out.append(exponent.substr(exponent.find_first_not_of("+-0")));
}

bool append_postgis(std::string& out, std::string_view text) {
  const auto geometry = value::Geometry::parse(text);
  if (!geometry) return false;
  append_base64_string(out += R"({"wkb":)", geometry->extended_wkb);
  out.append(R"(,"srid":)").append(geometry->srid ? std::to_string(*geometry->srid) : "null") +=
      '}';
  return true;
}

bool append_vector(std::string& out, const ColumnType& type, std::string_view text) {
  const auto numbers = value::parse_vector(text);
  if (!numbers) return false;
  const std::size_t start = out.size();
  for (const double number : *numbers) {
    type.kind == ColumnType::Kind::halfvec
        ? append_java_float(out += ',', static_cast<float>(number), "\"")
        : append_java_float(out += ',', number, "\"");
  }
  enclose(out, start, "[]");
  return true;
}

// Connect writes a map whose keys are not strings as a list of pairs.
bool append_sparse_vector(std::string& out, const ColumnType& type, std::string_view text) {
  const auto vector = value::SparseVector::parse(text);
  if (!vector ||
      (vector->dimensions > ColumnType::most_short_dimensions && !type.has_long_indexes()))
    return false;
  append_number(out += R"({"dimensions":)", vector->dimensions);
  const std::size_t start = (out += R"(,"vector":)").size();
  for (const auto& [index, number] : vector->elements) {
    append_number(out += ",[", index);
    append_java_float(out += ',', number, "\"");
    out += ']';
  }
  enclose(out, start, "[]");
  out += '}';
  return true;
}

}  // namespace

template <std::floating_point Float>
bool Converter::append_float(std::string& out, std::string_view text) const {
  const auto number = value::parse_float<Float>(text);
  if (number) append_java_float(out, *number, quotes_for_nan());
  return number.has_value();
}

Converter::Outcome Converter::append(std::string& out, const ColumnType& type,
                                     std::string_view text) {
  outcome_ = {};
  if (type.is_array) {
    append_array(out, type, text);
  } else if (!append_readable(out, type, text)) {
    out += "null";
    outcome_.is_null = true;
  }
  return outcome_;
}

void Converter::append_binary(std::string& out, std::string_view bytes) const {
  if (options_.binary == Options::Binary::hex) {
    out += '"';
    append_hex(out, bytes);
    out += '"';
    return;
  }
  const std::size_t start = out.size();
  append_base64_string(out, bytes);
  if (options_.binary != Options::Binary::base64_url_safe) return;
  std::ranges::replace(std::span{out}.subspan(start), '+', '-');
  std::ranges::replace(std::span{out}.subspan(start), '/', '_');
}

bool Converter::append_readable(std::string& out, const ColumnType& type, std::string_view text) {
  if (append_scalar(out, type, text)) return true;
  if (outcome_.loss == Loss::none) outcome_.loss = Loss::unreadable;
  return false;
}

bool Converter::append_scalar(std::string& out, const ColumnType& type, std::string_view text) {
  using enum ColumnType::Kind;
  switch (type.kind) {
    case boolean:
      if (text.empty()) outcome_.loss = Loss::bit_count;  // An empty varbit(1) becomes false.
      out += text == "t" || text == "1" ? "true" : "false";
      break;
    case int16:
      return append_integer<std::int16_t>(out, text);
    case int32:
      return append_integer<std::int32_t>(out, text);
    case int64:
      return append_integer<std::int64_t>(out, text);
    case float32:
      return append_float<float>(out, text);
    case float64:
      return append_float<double>(out, text);
    case numeric:
      return append_numeric(out, type, text);
    case money:
      return append_decimal(out, type, value::Decimal::parse_money(text, type.money_digits));
    case date:
      return append_date(out, type, text);
    case time:
    case timetz:
      return append_time(out, type, text);
    case timestamp:
    case timestamptz:
      return append_timestamp(out, type, text);
    case interval:
      return append_interval(out, text);
    case point:
      return append_point(out, text);
    case geometry:
    case geography:
      return append_postgis(out, text);
    case vector:
    case halfvec:
      return append_vector(out, type, text);
    case sparsevec:
      return append_sparse_vector(out, type, text);
    case bytea: {
      const auto bytes = value::parse_bytea(text);
      if (bytes) append_binary(out, *bytes);
      return bytes.has_value();
    }
    case bits:
      if (type.has_varying_bits && text.starts_with('0')) outcome_.loss = Loss::bit_count;
      append_base64_string(out, value::parse_bits(text));
      break;
    case hstore:
      return append_map(out, text);
    case shape:
      append_shape(out, text);
      break;
    case unknown:
      append_binary(out, text);
      break;
    default:
      append_string(out, text, escapes());
  }
  return true;
}

bool Converter::append_numeric(std::string& out, const ColumnType& type, std::string_view text) {
  if (auto number = value::Decimal::parse(text))
    return append_decimal(out, type, *std::move(number));
  if (text != "NaN" && text != "Infinity" && text != "-Infinity") return false;
  switch (options_.decimals) {
    case Options::Decimals::as_double:
      return append_float<double>(out, text);
    case Options::Decimals::as_string: {
      const std::string_view infinity =
          text.front() == '-' ? "NEGATIVE_INFINITY" : "POSITIVE_INFINITY";
      append_string(out, text == "NaN" ? "NAN" : infinity, escapes());
      return true;
    }
    case Options::Decimals::precise:
      break;
  }
  outcome_.loss = Loss::no_number;
  return false;
}

bool Converter::append_decimal(std::string& out, const ColumnType& type,
                               value::Decimal number) const {
  if (options_.decimals == Options::Decimals::as_double)
    return append_float<double>(out, number.text());
  const std::int32_t scale = type.scale.value_or(0);
  const bool fits = type.scale && number.rescale(static_cast<std::size_t>(std::max(scale, 0)));
  if (options_.decimals == Options::Decimals::as_string) {
    append_string(out, number.text(), escapes());
  } else if (!type.scale) {
    number.strip_zeros();
    append_number(out += R"({"scale":)", number.scale);
    append_base64_string(out += R"(,"value":)", number.unscaled_bytes());
    out += '}';
  } else if (fits && style_ == Style::header) {
    out += number.text();
  } else if (fits && number.shift_right(static_cast<std::size_t>(std::max(-scale, 0)))) {
    append_base64_string(out, number.unscaled_bytes());
  } else {
    return false;
  }
  return true;
}

// Flattens the array, because a schema has a fixed number of dimensions and a column does not.
void Converter::append_array(std::string& out, const ColumnType& type, std::string_view text) {
  const std::size_t start = out.size();
  int opened = 0;
  value::walk_array(
      text, type.delimiter, [&](char mark) { opened += mark == '{' ? 1 : 0; },
      [&](std::optional<std::string_view> element) {
        out += ',';
        if (element && append_readable(out, type, *element)) return;
        out += "null";
        outcome_.has_null_item = true;
      });
  enclose(out, start, "[]");
  if (opened > 1) outcome_.loss = Loss::dimensions;
}

bool Converter::append_map(std::string& out, std::string_view text) const {
  const auto pairs = value::split_hstore(text);
  if (!pairs) return false;
  std::string object;
  append_hstore(object, *pairs, options_.hstores_as_maps ? escapes() : Escapes::java);
  out += options_.hstores_as_maps ? object : json_string(object, escapes());
  return true;
}

bool Converter::append_point(std::string& out, std::string_view text) const {
  const auto point = value::Point::parse(text);
  if (!point) return false;
  std::string wkb{1, 1, 0, 0, 0};  // Little-endian, and of type 1.
  for (const double coordinate : {point->x, point->y}) {
    const auto bits = std::bit_cast<std::uint64_t>(coordinate);
    for (unsigned shift = 0; shift < 64; shift += 8) wkb += static_cast<char>(bits >> shift);
  }
  append_java_float(out += R"({"x":)", point->x, quotes_for_nan());
  append_java_float(out += R"(,"y":)", point->y, quotes_for_nan());
  append_base64_string(out += R"(,"wkb":)", wkb);
  out += R"(,"srid":null})";
  return true;
}

// The JDBC driver parses a box, a line, a path or the like, and prints its numbers in Java's way.
void Converter::append_shape(std::string& out, std::string_view text) const {
  std::string printed;
  while (!text.empty()) {
    const std::string_view part =
        text.substr(0, std::max<std::size_t>(text.find_first_of("()[]{}<>,"), 1));
    if (const auto number = value::parse_float<double>(part)) {
      append_java_float(printed, *number, "");
    } else {
      printed += part;
    }
    text.remove_prefix(part.size());
  }
  append_binary(out, printed);
}

}  // namespace walcat::format::debezium
