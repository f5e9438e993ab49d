#pragma once

#include <cstddef>
#include <string_view>

#include <nlohmann/json.hpp>

namespace walcat {

/// The most bytes of JSON that walcat reads back, from a file or from anywhere else.
inline constexpr std::size_t largest_stored_json = std::size_t{256} << 20U;

/// Parses what walcat has stored or sent earlier, which may have been damaged or replaced since.
/// If the text is invalid, or far larger or deeper than what walcat writes, the result is a
/// discarded value, whose `at`, `value` and `get` throw nlohmann::json::exception.
nlohmann::json parse_stored_json(std::string_view text);

/// For a store that may have any encoding.
std::string in_ascii(const nlohmann::json& value);

}  // namespace walcat
