#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Parsers for points, and for the types of PostGIS and pgvector. Each returns nothing for bad text.
namespace walcat::value {

struct Point {
  /// "(1,2.5)".
  static std::optional<Point> parse(std::string_view text);

  double x = 0;
  double y = 0;
};

/// A geometry or a geography.
struct Geometry {
  static std::optional<Geometry> parse(std::string_view text);

  std::string extended_wkb;
  std::optional<std::uint32_t> srid;
};

/// A vector or a halfvec: "[1,2.5]".
std::optional<std::vector<double>> parse_vector(std::string_view text);

struct SparseVector {
  /// "{1:2.5,7:1}/9".
  static std::optional<SparseVector> parse(std::string_view text);

  std::int32_t dimensions = 0;
  /// Pairs of an index, which counts from 1, and a value.
  std::vector<std::pair<std::int32_t, double>> elements;
};

}  // namespace walcat::value
