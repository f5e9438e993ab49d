#include "walcat/source/backfill/key.hpp"

#include <algorithm>

namespace walcat::source::backfill {

std::optional<Key> key_of(const change::Row& row, const change::Row* old_row,
                          const change::Table& table) {
  Key key;
  std::ptrdiff_t size = 0;
  for (const change::Cell& listed : row) {
    if (!listed.column->in_key) continue;
    const change::Cell* const cell = with_value(listed, old_row);
    if (cell == nullptr) return std::nullopt;
    key.append(cell->bytes) += '\0';
    ++size;
  }
  if (size == 0 || size != std::ranges::count(table.columns, true, &change::Column::in_key))
    return std::nullopt;
  return key;
}

bool lacks_values(const change::Change& change) {
  return change.new_row != nullptr &&
         std::ranges::any_of(*change.new_row, [&](const change::Cell& cell) {
           return with_value(cell, change.old_row) == nullptr;
         });
}

}  // namespace walcat::source::backfill
