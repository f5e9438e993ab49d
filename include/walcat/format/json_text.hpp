#pragma once

#include <array>
#include <cassert>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/record.hpp"
#include "walcat/value/literal.hpp"

// The pieces of JSON, appended to a buffer that is reused from row to row.
namespace walcat::format {

/// Whose way of escaping strings to imitate. JSON leaves a choice, and walcat's output has to match
/// that of the other program byte for byte.
enum class Escapes : std::uint8_t {
  postgresql,      ///< Quotes, backslashes and control characters.
  java,            ///< The same, with capitals for hexadecimal digits.
  connect,         ///< As `java`, and a surrogate pair for each character from U+10000 on.
  connect_header,  ///< Only quotes and backslashes, which need not make JSON.
};

void append_string(std::string& out, std::string_view text, Escapes escapes = Escapes::postgresql);
/// The same, without the quotes.
void append_escaped(std::string& out, std::string_view text, Escapes escapes = Escapes::postgresql);
std::string json_string(std::string_view text, Escapes escapes = Escapes::postgresql);
void append_hstore(std::string& out, const value::Hstore& pairs,
                   Escapes escapes = Escapes::postgresql);
void append_base64_string(std::string& out, std::string_view bytes);

void append_number(std::string& out, std::integral auto number) {
  std::array<char, 24> digits{};
  out += std::string_view{digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

/// Makes an array or an object of the items from `start` on, each of which begins with a comma.
inline void enclose(std::string& out, std::size_t start, std::string_view brackets) {
  if (out.size() == start) out += ',';
  assert(out[start] == ',');
  out[start] = brackets.front();
  out += brackets.back();
}

/// Whether the text is one JSON value.
bool is_json(std::string_view text);

/// Empties a buffer, and gives its memory back if a rare long line has made it large.
inline void release_room(std::string& buffer) {
  constexpr std::size_t worth_keeping = std::size_t{4} << 20U;
  buffer.clear();
  if (buffer.capacity() > worth_keeping) buffer.shrink_to_fit();
}

/// A value that is too long to copy into its line. It is converted to JSON piece by piece, as the
/// sink has room.
struct LongValue {
  static constexpr std::size_t least_size = std::size_t{1} << 20U;

  /// Where in the line it belongs.
  std::size_t at = 0;
  std::string_view text;
  /// The text is JSON that only has to lose its white space. Otherwise it is a string's content.
  bool is_json = false;
};

using LongValues = std::vector<LongValue>;

/// As append_string(), but adds a long text to `long_values`, if given, instead of copying it.
void append_string(std::string& out, std::string_view text, LongValues* long_values);

/// The same for a text that is JSON already, and loses its white space.
void append_json(std::string& out, std::string_view json, LongValues* long_values);

/// Returns the line piece by piece, with the long values in their places.
Pieces pieces_of(const Record& line, LongValues long_values);

}  // namespace walcat::format
