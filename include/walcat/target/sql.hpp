#pragma once

#include <string>
#include <string_view>

#include "walcat/base/text.hpp"
#include "walcat/target/definition.hpp"

namespace walcat::target {

inline std::string identifier(std::string_view name) { return enquote(name, '"'); }

inline std::string identifier(const Name& name) {
  return identifier(name.schema) + '.' + identifier(name.name);
}

/// A string constant that means the same whatever standard_conforming_strings is.
inline std::string literal(std::string_view text) {
  std::string result{contains(text, "\\") ? "E" : ""};
  for (const char c : enquote(text, '\'')) result.append(c == '\\' ? 2 : 1, c);
  return result;
}

}  // namespace walcat::target
