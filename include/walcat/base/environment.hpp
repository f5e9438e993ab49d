#pragma once

#include <cstdlib>
#include <string_view>

namespace walcat {

/// The value is valid until the variable is changed.
inline std::string_view environment_variable(const char* name, std::string_view if_unset = "") {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : if_unset;
}

}  // namespace walcat
