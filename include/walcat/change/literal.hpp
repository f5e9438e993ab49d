#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Values in the text that the server writes for them.
namespace walcat::change {

/// Nothing stands for SQL's null.
using Field = std::optional<std::string>;

/// Takes a quoted element of an array or an hstore from the start of `text`.
void take_quoted(std::string_view& text, std::string& element);
/// The elements of an array with one dimension and no nulls: {a,"b c"}.
std::vector<std::string> split_array(std::string_view text);
/// The fields of a row: (a,"b c",). One null looks the same as no field, and counts as one.
std::vector<Field> split_row(std::string_view text);

}  // namespace walcat::change
