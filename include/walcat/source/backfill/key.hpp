#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/text.hpp"
#include "walcat/change/change.hpp"

namespace walcat::source::backfill {

/// The bytes of a key's values, in the order of the table's columns, each followed by a NUL. Keys
/// are only ever compared for equality, because their order is the server's business.
using Key = std::string;

/// Nothing if a value is missing. Unchanged values come from the old row.
std::optional<Key> key_of(const change::Row& row, const change::Row* old_row,
                          const change::Table& table);

inline std::vector<std::string_view> values_of(const Key& key) {
  std::vector<std::string_view> values = split(key, '\0');
  if (!values.empty()) values.pop_back();
  return values;
}

/// Whether the stream has left out an unchanged TOAST value of the new row.
bool lacks_values(const change::Change& change);

}  // namespace walcat::source::backfill
