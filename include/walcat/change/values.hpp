#pragma once

#include <cstdint>

namespace walcat::change {

/// --values: how a value becomes JSON.
enum class Values : std::uint8_t {
  built_in,  ///< As to_jsonb() does for built-in types, and a string for user-defined ones.
  json,      ///< As to_jsonb() does for all types.
  text,      ///< Always a string, with the server's text.
};

}  // namespace walcat::change
