#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "walcat/base/text.hpp"

// Values in the text that the server writes for them.
namespace walcat::value {

/// How a session prints values.
enum class Styles : std::uint8_t {
  users,     ///< As the user's settings have it.
  standard,  ///< In the styles that walcat reads.
  portable,  ///< The same, and money without a locale, so that any server reads the same value.
};

/// A statement that sets the styles; empty for the user's. With `local`, it holds only for the
/// transaction.
std::string set_styles(Styles styles, bool local);

/// An empty optional stands for SQL's NULL.
using Field = std::optional<std::string>;

/// Takes a quoted element of an array or an hstore from the start of `text`.
void take_quoted(std::string_view& text, std::string& element);
/// The elements of an array with one dimension and no nulls: {a,"b c"}.
std::vector<std::string> split_array(std::string_view text);
/// The elements of an array of numbers: {1,2}.
template <std::integral Number>
std::vector<Number> split_numbers(std::string_view text) {
  std::vector<Number> numbers;
  for (const std::string& element : split_array(text))
    numbers.push_back(parse_number<Number>(element).value_or(0));
  return numbers;
}

/// The fields of a row: (a,"b c",). "()" can mean no field or one null, and is read as one null.
std::vector<Field> split_row(std::string_view text);

// NOLINTBEGIN(misc-no-recursion): an element can hold another array
/// Walks an array of any number of dimensions. `on_mark` gets each brace and delimiter.
/// `on_element` gets each element, or std::nullopt for a null.
void walk_array(std::string_view text, char delimiter, const std::invocable<char> auto& on_mark,
                const std::invocable<std::optional<std::string_view>> auto& on_element) {
  if (text.starts_with('[')) text.remove_prefix(text.find('=') + 1);  // Skip bounds: "[0:1]=".
  for (std::string element; !text.empty();) {
    const char c = text.front();
    if (c == '{' || c == '}' || c == delimiter) {
      on_mark(c);
      text.remove_prefix(1);
    } else if (c == '"') {
      take_quoted(text, element);
      on_element(element);
    } else {
      const std::array ends{delimiter, '}'};
      const auto word = text.substr(0, text.find_first_of({ends.data(), ends.size()}));
      on_element(word != "NULL" ? std::optional{word} : std::nullopt);
      text.remove_prefix(word.size());
    }
  }
}
// NOLINTEND(misc-no-recursion)

using Hstore = std::vector<std::pair<std::string, Field>>;
/// The keys and values of an hstore: "a"=>"1", "b"=>NULL. Nothing if the text is no hstore.
std::optional<Hstore> split_hstore(std::string_view text);

/// In the text format of COPY.
void append_copy_field(std::string& line, std::optional<std::string_view> field);

/// Nothing unless the text is pairs of hexadecimal digits.
std::optional<std::string> from_hex(std::string_view digits);
/// Reads only the form of bytea_output = hex.
std::optional<std::string> parse_bytea(std::string_view text);
/// A bit string as a number: little-endian, and without the zero bytes at the high end.
std::string parse_bits(std::string_view bits);

}  // namespace walcat::value
