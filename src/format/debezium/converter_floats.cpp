// The Converter's floating-point numbers, and the values that are made of them.
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "walcat/base/text.hpp"
#include "walcat/format/debezium/converter.hpp"
#include "walcat/value/geometry.hpp"

namespace walcat::format::debezium {
namespace {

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

}  // namespace

template <std::floating_point Float>
bool Converter::append_float(std::string& out, std::string_view text) const {
  const auto number = value::parse_float<Float>(text);
  if (number) append_java_float(out, *number, quotes_for_nan());
  return number.has_value();
}

template bool Converter::append_float<float>(std::string&, std::string_view) const;
template bool Converter::append_float<double>(std::string&, std::string_view) const;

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

bool Converter::append_postgis(std::string& out, std::string_view text) {
  const auto geometry = value::Geometry::parse(text);
  if (!geometry) return false;
  append_base64_string(out += R"({"wkb":)", geometry->extended_wkb);
  out.append(R"(,"srid":)").append(geometry->srid ? std::to_string(*geometry->srid) : "null") +=
      '}';
  return true;
}

// JDBC prints the numbers of a box, a line, a path or the like anew.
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

bool Converter::append_vector(std::string& out, const ColumnType& type, std::string_view text) {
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
bool Converter::append_sparse_vector(std::string& out, const ColumnType& type,
                                     std::string_view text) {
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

}  // namespace walcat::format::debezium
