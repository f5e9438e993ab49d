#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/record.hpp"

namespace walcat::format {

/// A value that is too long to copy into its line. It is made JSON piece by piece, as the sink has
/// room.
struct LongValue {
  static constexpr std::size_t least_size = std::size_t{1} << 20U;

  /// Where in the line it belongs.
  std::size_t at = 0;
  std::string_view text;
  /// It is JSON that only has to lose its white space. Otherwise it is the inside of a string.
  bool is_json = false;
};

using LongValues = std::vector<LongValue>;

/// As append_string(), but a long text is only noted, unless `long_values` is null.
void append_string(std::string& out, std::string_view text, LongValues* long_values);

/// The same for a text that is JSON already, and loses its white space.
void append_json(std::string& out, std::string_view json, LongValues* long_values);

/// The line with its long values.
Pieces pieces_of(const Record& line, LongValues long_values);

}  // namespace walcat::format
