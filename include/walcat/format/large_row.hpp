#pragma once

#include <string>
#include <string_view>

#include "walcat/change/change.hpp"

namespace walcat::format {

/// Names the key and the largest column, for the message if the record turns out too large. Empty
/// for a small row. `key` is as the record has it,  or empty. A change has no cells of
/// hidden columns, so the result tells nothing that the record would not.
std::string describe_large_row(const change::Change& change, std::string_view key);

}  // namespace walcat::format
