#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/change/context.hpp"
#include "walcat/change/lineage.hpp"

namespace walcat::change {

/// Finds the columns that identify a table's rows. If that cannot be proved, the table has no key.
class KeyFinder {
 public:
  /// How far the table's `relation` can be relied on.
  enum class Knowledge : std::uint8_t {
    today,      ///< The table was described from `relation` itself.
    at_stream,  ///< Facts whose writers are past (see Catalog) held at the change.
    none,       ///< The table is gone, or its DDL is not visible yet.
  };

  KeyFinder(const std::vector<VouchedKey>& vouched, const Context& context)
      : vouched_(vouched), context_(context) {}

  /// The stream has described a partition, and goes on with its changes under the root's name.
  void note_partition(Oid root, const Table& partition, Lsn position);

  /// Sets `in_primary_key`. The columns must have been found in the catalog.
  void mark_primary_key(Table& table, Knowledge knowledge) const;
  /// Sets `in_key`, `has_key`, `key_is_vouched`, `logs_key` and `logs_whole_rows`. Hidden columns
  /// and, under REPLICA IDENTITY FULL, the primary key have to be marked first.
  void mark_key(Table& table, const Lineage& lineage, Knowledge knowledge, Lsn position);

 private:
  using Names = std::vector<std::string>;

  /// What the partitions of a table have in common.
  struct Partitions {
    /// The replica identities other than FULL, each as sorted names of columns.
    std::set<Names> identities;
    /// The key that all partitions share, if it includes the partition key and so is unique.
    Names key;
  };

  bool is_past(Xid writer, Knowledge knowledge) const;
  /// Whether the server has left a column of the replica identity out of its description.
  bool lacks_identity(const Table& table, Knowledge knowledge) const;
  bool mark_vouched_key(Table& table, const Lineage& lineage) const;
  Partitions partitions_of(const Table& table, Knowledge knowledge, Lsn position);
  Partitions in_catalog(const catalog::Relation& root, Knowledge knowledge) const;
  void report_doubt(const Table& table) const;

  const std::vector<VouchedKey>& vouched_;
  Context context_;

  /// For each root, the replica identities that the stream has shown for its partitions. Each
  /// counts until the given position, from which the catalog is accurate.
  std::map<Oid, std::map<Names, Lsn>> streamed_;
  /// Caches `in_catalog` for each root, because the server describes a root again for every
  /// partition. It is valid for the catalog's generation `generation_`.
  std::map<Oid, Partitions> known_;
  std::uint64_t generation_ = 0;
};

}  // namespace walcat::change
