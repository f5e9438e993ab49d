#include "walcat/change/keys.hpp"

#include <algorithm>
#include <set>
#include <string>

#include <fmt/core.h>

namespace walcat::change {
namespace {

/// A table's primary key at the moment.
struct Key {
  KeyColumns columns;
  bool is_deferrable = false;
  bool is_doubtful = false;
  bool has_pending_ddl = false;
};

Key primary_key(const TableHistory& table, const Moment& moment, const SchemaCache& schema) {
  const TableHistory::Past past = table.at(moment);
  const Definition& oldest = past.versions.front().definition;
  Key key{.columns = oldest.primary_key, .has_pending_ddl = past.has_pending_ddl};
  for (const TableHistory::Version& version : past.versions) {
    key.is_deferrable = key.is_deferrable || version.definition.key_is_deferrable;
    key.is_doubtful = key.is_doubtful || version.definition.primary_key != key.columns;
  }
  if (past.key_is_unknown) key.columns.clear();
  key.is_doubtful = key.is_doubtful || past.key_is_unknown ||
                    (schema.misses_ddl_of(moment.xid) && !key.columns.empty());
  return key;
}

void report_doubt(const Table& table, bool has_key, const Context& context) {
  context.warnings.doubt(
      fmt::format("cannot tell which key table {} had when it was changed", quoted(table.name)),
      has_key ? "the earlier key is used" : "such changes have no key");
}

bool is_below(const TableHistory& table, Oid root, const Moment& moment,
              const SchemaCache& schema) {
  std::set<Oid> seen;
  for (const TableHistory* up = &table; up != nullptr && seen.insert(up->oid).second;) {
    const Oid parent = up->at(moment).versions.front().definition.parent;
    if (parent == root) return true;
    up = schema.find(parent);
  }
  return false;
}

/// Marks the key that all partitions have, if they have the same one. Returns its size.
std::size_t mark_partitions_key(Table& table, const Moment& moment, const Context& context,
                                Annotation& annotation) {
  std::set<std::set<std::string>> keys;
  bool is_doubtful = false;
  for (const auto& [oid, leaf] : context.schema.tables()) {
    if (leaf.partitioned || !is_below(leaf, table.oid, moment, context.schema)) continue;
    if (leaf.may_be_younger(moment) && leaf.latest().primary_key.empty()) {
      annotation.basis.has_pending_ddl =
          true;  // It may not have had its key yet, or may not have been there.
      continue;
    }
    Key key = primary_key(leaf, moment, context.schema);
    if (leaf.identity == 'i') key = {};
    std::set<std::string> names;
    for (const CatalogColumn& column : leaf.columns) {
      if (leaf.identity == 'i' ? column.in_identity
                               : std::ranges::count(key.columns, column.number) > 0)
        names.insert(column.name);
    }
    keys.insert(std::move(names));
    is_doubtful = is_doubtful || key.is_doubtful;
    table.key_is_deferrable = table.key_is_deferrable || key.is_deferrable;
    annotation.basis.has_pending_ddl = annotation.basis.has_pending_ddl || key.has_pending_ddl;
  }
  const std::set<std::string> key = keys.size() == 1 ? *keys.begin() : std::set<std::string>{};
  if (is_doubtful) report_doubt(table, !key.empty(), context);
  const TableHistory& root = *context.schema.find(table.oid);
  for (Column& column : table.columns) {
    const CatalogColumn* now = root.column(column.number);
    column.in_key = now != nullptr && key.contains(now->name);
  }
  // The server does not describe the root again when a partition comes or changes.
  annotation.basis.recency = std::max(annotation.basis.recency, Annotation::Recency::recent);
  return key.size();
}

}  // namespace

void mark_primary_key(Table& table, const TableHistory* history, const Moment& moment,
                      const Context& context, Annotation& annotation) {
  const Key key = history != nullptr ? primary_key(*history, moment, context.schema)
                                     : Key{.is_doubtful = context.schema.misses_ddl_of(moment.xid)};
  if (key.is_doubtful) report_doubt(table, !key.columns.empty(), context);
  for (Column& column : table.columns)
    column.in_primary_key = std::ranges::count(key.columns, column.number) > 0;
  // Part of a key is no key. The rest may be a generated column, which is not sent.
  if (std::ranges::count(table.columns, true, &Column::in_primary_key) < std::ssize(key.columns)) {
    for (Column& column : table.columns) column.in_primary_key = false;
  }
  table.key_is_deferrable = key.is_deferrable;
  annotation.basis.has_pending_ddl = annotation.basis.has_pending_ddl || key.has_pending_ddl;
}

bool key_needs_catalog(const Table& table) {
  return table.oid != 0 &&
         (table.full_identity || std::ranges::none_of(table.columns, &Column::in_identity));
}

void mark_key(Table& table, const TableHistory* history, const Moment& moment,
              const Context& context, Annotation& annotation) {
  // Under REPLICA IDENTITY FULL the identity is every column, which makes no useful key.
  for (Column& column : table.columns)
    column.in_key = table.full_identity ? column.in_primary_key : column.in_identity;
  const auto size = [&] {
    return static_cast<std::size_t>(std::ranges::count(table.columns, true, &Column::in_key));
  };
  std::size_t whole_size = size();
  if (whole_size == 0 && history != nullptr && history->partitioned &&
      history->latest().primary_key.empty())
    whole_size = mark_partitions_key(table, moment, context, annotation);
  // A key with a hidden column does not identify a row.
  table.has_key = whole_size > 0 && size() == whole_size &&
                  std::ranges::none_of(table.columns, [](const Column& column) {
                    return column.in_key && column.hidden;
                  });
}

}  // namespace walcat::change
