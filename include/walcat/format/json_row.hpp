#pragma once

#include <string>

#include "walcat/change/change.hpp"
#include "walcat/format/json_value.hpp"

// A row as a JSON object. Unchanged values come from the old row, or are left out.
namespace walcat::format {

/// Appends null if there is no row.
void append_row(std::string& out, const change::Row* row, const change::Row* old_row,
                ValueWriter& values);
/// The same, of the key's columns.
void append_key(std::string& out, const change::Row* row, const change::Row* old_row,
                ValueWriter& values);
/// Appends the member "unchanged", if any value is left out.
void append_unchanged(std::string& out, const change::Row& row, const change::Row* old_row);

/// The row that has the change's key; null if it has none.
const change::Row* keyed_row(const change::Change& change);

}  // namespace walcat::format
