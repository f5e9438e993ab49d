#pragma once

#include <string>
#include <vector>

#include "walcat/catalog/catalog.hpp"

namespace walcat::test {

/// A table that transaction 10 has created, with columns of type integer.
inline catalog::Relation relation(catalog::Oid oid, const std::string& name,
                                  const std::vector<std::string>& columns) {
  catalog::Relation table{.oid = oid, .name = {"s", name}, .created_by = 10, .file = oid};
  for (const std::string& column : columns) {
    table.columns.push_back({.number = static_cast<catalog::ColumnNumber>(table.columns.size() + 1),
                             .name = column,
                             .type = 23,
                             .is_as_created = true,
                             .written_by = 10});
  }
  return table;
}

inline catalog::Column& alter(catalog::Column& column, catalog::Xid xid) {
  column.is_as_created = false;
  column.written_by = xid;
  return column;
}

/// A look at this position, when just the transactions before `xid` have ended.
inline catalog::Update update_at(std::uint64_t position, catalog::Xid xid,
                                 std::vector<catalog::Relation> tables = {}) {
  return {.look = {Lsn{position}, {xid, xid}}, .tables = std::move(tables)};
}

}  // namespace walcat::test
