#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "walcat/change/catalog.hpp"

namespace walcat::change {

/// All that we have learnt of one table.
struct TableHistory {
  struct Version {
    Definition definition;
    /// The end of WAL when we first saw it.
    Lsn seen_at;
    /// The transaction that made it of the version before, or a later one.
    Xid made_by = 0;
    /// Transactions before this one had finished while the version before still held; 0 if unknown.
    Xid absent_until = 0;
  };

  /// What the table may have been like when a change was made.
  struct Past {
    /// At least one, the oldest first.
    std::span<const Version> versions;
    // These facts may have been different from those of any version.
    bool name_is_unknown = false;
    bool parent_is_unknown = false;
    bool key_is_unknown = false;
    /// The cache knows of DDL that the stream has yet to pass, so a later change may differ.
    bool has_pending_ddl = false;
  };

  Oid oid = 0;
  Xid created_by = 0;
  Xid schema_changed_by = 0;
  bool partitioned = false;
  /// Other tables have inherited from it without being partitions.
  bool had_children = false;
  char identity = 'd';
  bool has_column_list = false;
  /// At least one, the oldest first.
  std::vector<Version> versions;
  /// The end of WAL when we first missed the table; 0/0 while it exists.
  Lsn gone_at;
  /// If it is gone: transactions before this one had finished when we last saw it; 0 if unknown.
  Xid present_until = 0;
  /// The tables that it has directly inherited from without being a partition. Each has the end of
  /// WAL when we saw that it had stopped, or 0/0.
  std::map<Oid, Lsn> bases;
  /// Every name that it has had.
  std::set<QualifiedName> names;

  /// As we last saw them, with the dropped ones, in the order of their numbers.
  std::vector<CatalogColumn> columns;
  /// The end of WAL when we first saw them like this.
  Lsn columns_seen_at;
  /// By a column's number, the names that it has had besides the one in `columns`.
  std::map<std::int16_t, std::set<std::string>> former_column_names;

  const Definition& latest() const { return versions.back().definition; }
  Past at(const Moment& moment) const;
  /// A transaction that creates a table and writes to one of that name is taken to write to it.
  bool may_be_younger(const Moment& moment) const;
  /// Null if there is none.
  const CatalogColumn* column(std::int16_t number) const;

  /// Adds what the catalog shows, and returns whether anything is new. `last_xmin` is that of the
  /// read before, or 0.
  bool update(CatalogTable table, const CatalogUpdate& from, Xid last_xmin);
  /// The same, for the definition alone.
  bool update(const Definition& definition, const CatalogUpdate& from, Xid last_xmin);
  /// Forgets the versions that no change after this position can have.
  void forget_before(Lsn position);
};

}  // namespace walcat::change
