#pragma once

#include <string>
#include <string_view>

#include "walcat/change/change.hpp"

namespace walcat::source::snapshot {

/// Reads a line of COPY's text format. The cells get only their bytes, which point into `line` and
/// `unescaped`. Throws `protocol` unless there is one for each column.
void read_copy_line(std::string_view line, const change::Table& table, change::Row& row,
                    std::string& unescaped);

}  // namespace walcat::source::snapshot
