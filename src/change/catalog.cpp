#include "walcat/change/catalog.hpp"

#include <algorithm>

namespace walcat::change {

const ColumnFacts* facts_of(const Column& column, const Table& table,
                            std::span<const ColumnFacts> catalog) {
  const auto named = std::ranges::find(catalog, column.name, &ColumnFacts::name);
  if (named != catalog.end()) return &*named;
  if (column.index >= catalog.size()) return nullptr;

  // The stream has no column numbers. Its order gives them only up to the first dropped column.
  const ColumnFacts& in_its_place = catalog[column.index];
  const bool renamed =
      in_its_place.position == column.index + 1 && in_its_place.type_oid == column.type_oid &&
      std::ranges::find(table.columns, in_its_place.name, &Column::name) == table.columns.end();
  return renamed ? &in_its_place : nullptr;
}

}  // namespace walcat::change
