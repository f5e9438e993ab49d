#include "walcat/value/geometry.hpp"

#include <algorithm>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/text.hpp"
#include "walcat/value/literal.hpp"
#include "walcat/value/number.hpp"

namespace walcat::value {
namespace {

std::optional<std::vector<double>> numbers_between(char open, std::string_view text, char close) {
  if (!text.starts_with(open) || !text.ends_with(close)) return std::nullopt;
  std::vector<double> numbers;
  for (const std::string_view item : split(text.substr(1, text.size() - 2), ',')) {
    const auto number = parse_float<double>(item);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

std::optional<Point> Point::parse(std::string_view text) {
  const auto numbers = numbers_between('(', text, ')');
  if (!numbers || numbers->size() != 2) return std::nullopt;
  return Point{numbers->front(), numbers->back()};
}

// Extended WKB begins with a flag for the byte order, the type and, if the type says so, the SRID.
std::optional<Geometry> Geometry::parse(std::string_view text) {
  constexpr std::uint32_t has_srid = 0x2000'0000;
  auto wkb = from_hex(text);
  if (!wkb || wkb->size() < 9) return std::nullopt;
  const auto word_at = [&](std::size_t at) {
    std::string word = wkb->substr(at, 4);
    if (wkb->front() == 1) std::ranges::reverse(word);
    return big_endian<std::uint32_t>(word);
  };
  const auto srid = (word_at(1) & has_srid) != 0 ? std::optional{word_at(5)} : std::nullopt;
  return Geometry{*std::move(wkb), srid};
}

std::optional<std::vector<double>> parse_vector(std::string_view text) {
  return numbers_between('[', text, ']');
}

std::optional<SparseVector> SparseVector::parse(std::string_view text) {
  const auto end = text.rfind("}/");
  if (!text.starts_with('{') || end == std::string_view::npos) return std::nullopt;
  const auto dimensions = parse_number<std::int32_t>(text.substr(end + 2));
  if (!dimensions) return std::nullopt;
  SparseVector vector{.dimensions = *dimensions};
  for (const std::string_view item : split(text.substr(1, end - 1), ',')) {
    const auto colon = item.find(':');
    const auto index = parse_number<std::int32_t>(item.substr(0, colon));
    const auto number = parse_float<double>(item.substr(colon + 1));
    if (!index || !number) return std::nullopt;
    vector.elements.emplace_back(*index, *number);
  }
  return vector;
}

}  // namespace walcat::value
