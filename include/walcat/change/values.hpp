#pragma once

#include <cstdint>

namespace walcat::change {

/// --values: how a value becomes JSON.
enum class Values : std::uint8_t {
  built_in,  ///< As to_jsonb() has it for built-in types, and a string for the user's own.
  json,      ///< As to_jsonb() has it.
  text,      ///< Always a string, with the server's text.
};

}  // namespace walcat::change
