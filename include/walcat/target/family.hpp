#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "walcat/target/database.hpp"

namespace walcat::target {

/// Keeps the partitions that are published by themselves under their ancestors, for one batch. The
/// ancestors have no records. The partitions follow the same DDL one after another and in any
/// order, and the first one does it for all.
class Families {
 public:
  Families(Database& database, SourceConnection& source, TableRecords& records)
      : database_(database), source_(source), records_(records) {}

  /// The names of the records whose tables have this ancestor.
  std::vector<Name> below(const Name& ancestor) const;
  /// Whether there were any at the first call.
  bool is_ancestor(const Name& name);

  /// Renames and detaches the table's ancestors as the source has done. Call it before any DDL on
  /// the table's columns, which would reach the former relatives. Returns whether the table has to
  /// be attached.
  bool follow(const Definition& before, const Definition& now);
  /// For a table that has left the feed: cuts each link above it that the source no longer has.
  void release(const Definition& table);
  /// Records what DDL on a partition's columns has done to its relatives.
  void share(const Alteration& alteration);

  /// Something has happened to the table that may let it or a relative be attached.
  void touch(const Definition& table);
  /// Tries to attach the tables that lack their parents, in the families that have been touched.
  void attach_all();

 private:
  void detach(const Name& name);
  bool agree(const std::vector<Name>& members) const;

  Database& database_;
  SourceConnection& source_;
  TableRecords& records_;
  std::optional<std::set<Name>> ancestors_;
  std::set<Name> touched_roots_;
  /// What the source has today, by the ancestor's OID.
  std::map<Oid, Partitions> partitions_;
};

}  // namespace walcat::target
