#pragma once

#include <cstddef>
#include <functional>

namespace walcat {

/// What text for people is shown on.
struct Display {
  bool has_colour = false;
  /// The width at this moment, or 0 if it is not known. Null if lines may be of any length.
  std::function<std::size_t()> columns;
};

/// Standard output. It has colour if it is a terminal, unless PG_COLOR, NO_COLOR or TERM say
/// otherwise.
Display standard_display();

}  // namespace walcat
