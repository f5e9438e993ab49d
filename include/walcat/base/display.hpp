#pragma once

#include <cstddef>
#include <functional>

namespace walcat {

/// The terminal, file or pipe on which human-readable output is shown.
struct Display {
  bool has_colour = false;
  /// Returns the current width, or 0 if that is unknown. Null if lines may be of any length.
  std::function<std::size_t()> columns;
};

/// Standard output. It has colour if it is a terminal, unless PG_COLOR, NO_COLOR or TERM say
/// otherwise.
Display standard_display();

}  // namespace walcat
