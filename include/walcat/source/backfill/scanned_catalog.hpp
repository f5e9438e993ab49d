#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/change/catalog.hpp"
#include "walcat/source/backfill/copy_plan.hpp"
#include "walcat/source/backfill/fingerprint.hpp"
#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::backfill {

/// What a scan reads of the catalog. The connection must be in a transaction with one snapshot.
class ScannedCatalog {
 public:
  /// Of a table or a partition.
  struct Storage {
    change::Oid file = 0;
    /// The last transaction to write its row in pg_class, as TRUNCATE and a rewrite do.
    change::Xid written_by = 0;
    change::Xid attached_by = 0;
    /// It has never been a table of its own.
    bool is_born_partition = false;
    change::Xid moved_by = 0;  ///< To its schema.
    std::uint64_t estimated_rows = 0;
    /// Those that were added with a default which the rows do not store.
    std::set<std::string> filled_columns;
    std::string columns_digest;
  };

  ScannedCatalog(pg::Connection& connection, const snapshot::Scope& scope);

  const snapshot::Selection& selection() const { return selection_; }
  const change::CatalogUpdate& update() const { return update_; }
  const change::CatalogTable& table(change::Oid oid) const { return *tables_.at(oid); }
  const Storage& storage(change::Oid oid) const { return storage_.at(oid); }

  /// No member is marked as empty.
  Fingerprint fingerprint(const snapshot::Selected& selected) const;
  /// As in Fingerprint::Column.
  std::uint32_t type_crc(change::Oid type, change::Oid last_label) const;
  /// Whether the table has been as it is, and published, since before the transaction. For 0, that
  /// is since its publication was created.
  bool is_unchanged_since(const snapshot::Selected& selected, change::Xid xid) const;
  /// The tables come from `as_published`.
  std::vector<CopyPlan> plans(const std::vector<snapshot::Selected>& tables) const;

 private:
  struct IndexColumn {
    std::string name;
    change::Oid collation = 0;
    std::string collation_in_sql;
    /// Empty if the index does not sort it as ORDER BY does, or the role cannot compare it so.
    std::string operator_schema;
  };

  /// What values of a type can spell out, besides their data.
  struct TypeNames {
    std::string fields;
    std::map<change::Oid, std::string> labels;
  };

  void read_storage();
  void read_indexes();
  const change::CatalogType& without_domains(change::Oid type) const;
  std::set<std::string> labels_of(change::Oid type) const;
  void add_names(change::Oid type, TypeNames& names) const;
  bool is_shown(const change::CatalogColumn& column, const snapshot::Selected& selected) const;
  /// In the order of the index; empty if the table has no usable key.
  std::vector<const change::CatalogColumn*> usable_key(const snapshot::Selected& selected) const;
  std::vector<std::pair<std::string, change::Xid>> memberships(
      const snapshot::Selected& selected) const;

  pg::Connection& connection_;
  const snapshot::Scope& scope_;
  Encoding encoding_;
  snapshot::Selection selection_;
  change::CatalogUpdate update_;
  std::map<change::Oid, const change::CatalogTable*> tables_;
  std::map<change::Oid, Storage> storage_;
  std::map<change::Oid, std::vector<IndexColumn>> indexes_;
  /// By type, and then by their own OIDs, which grow as labels are added.
  std::map<change::Oid, std::map<change::Oid, std::string>> labels_;
};

/// The table and all its partitions.
std::vector<const pg::UserTable*> members_of(const snapshot::Selected& selected);

}  // namespace walcat::source::backfill
