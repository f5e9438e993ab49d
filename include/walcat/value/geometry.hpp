#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Points, and the types of PostGIS and pgvector. A parser gives nothing for any other text.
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
  /// With their indexes, which begin at 1.
  std::vector<std::pair<std::int32_t, double>> elements;
};

}  // namespace walcat::value
