#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace walcat::value {

/// Nothing unless the text is pairs of hexadecimal digits.
std::optional<std::string> from_hex(std::string_view digits);
/// Takes the style "hex".
std::optional<std::string> parse_bytea(std::string_view text);
/// A bit string as a number: little-endian, and without the zero bytes at the high end.
std::string parse_bits(std::string_view bits);

}  // namespace walcat::value
