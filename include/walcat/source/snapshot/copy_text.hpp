#pragma once

#include <string>
#include <string_view>

#include "walcat/change/change.hpp"

namespace walcat::source::snapshot {

/// Parses a line of COPY's text format. Sets each cell's `bytes`, which point into `line` or
/// `unescaped`, but not its `text`. Throws `protocol` unless there is one field for each column.
void read_copy_line(std::string_view line, const change::Table& table, change::Row& row,
                    std::string& unescaped);

}  // namespace walcat::source::snapshot
