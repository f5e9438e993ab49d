#pragma once

#include <string>

#include "walcat/sink/abilities.hpp"

namespace walcat::target {

inline constexpr sink::Abilities abilities{
    .name = "a database", .exactly_once = true, .has_tables = true};

struct Settings {
  /// It may hold a password, and so is never logged.
  std::string url;
  /// walcat may take on tables with rows that it has not written, and replace those rows.
  bool replaces_rows = false;
};

}  // namespace walcat::target
