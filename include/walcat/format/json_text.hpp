#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <string>
#include <string_view>

#include "walcat/change/change.hpp"

// The pieces of JSON, appended to a buffer that is reused from row to row.
namespace walcat::format {

/// With the escapes that PostgreSQL's own JSON functions use. Other bytes pass as they are.
void append_string(std::string& out, std::string_view text);
/// The same, without the quotes.
void append_escaped(std::string& out, std::string_view text);
std::string json_string(std::string_view text);
void append_base64_string(std::string& out, std::string_view bytes);

void append_number(std::string& out, std::integral auto number) {
  std::array<char, 24> digits{};
  out += std::string_view{digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

/// Whether the text is one JSON value, in any of the server's encodings.
bool is_json(std::string_view text);

/// Empties a buffer, and gives its memory back if a rare long line has made it large.
inline void release_room(std::string& buffer) {
  constexpr std::size_t worth_keeping = std::size_t{4} << 20U;
  buffer.clear();
  if (buffer.capacity() > worth_keeping) buffer.shrink_to_fit();
}

/// Whether the text of a number is neither NaN nor an infinity.
constexpr bool is_finite(std::string_view number) {
  return !number.empty() && number.back() >= '0' && number.back() <= '9';
}

/// "2026-01-02", the separator, "03:04:05.678900".
std::string date_and_time(change::Time time, char separator);

}  // namespace walcat::format
