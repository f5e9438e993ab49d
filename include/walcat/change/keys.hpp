#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/change/context.hpp"
#include "walcat/change/lineage.hpp"

namespace walcat::change {

/// Finds the columns that identify a table's rows. What cannot be proved to is no key.
class KeyFinder {
 public:
  /// How far the table's `relation` can be relied on.
  enum class Knowledge : std::uint8_t {
    today,      ///< The table was described from it.
    at_stream,  ///< Its facts held at the change if their writers are past.
    none,       ///< The table is gone, or its DDL is not visible yet.
  };

  KeyFinder(const std::vector<VouchedKey>& vouched, const Context& context)
      : vouched_(vouched), context_(context) {}

  /// The stream has described a partition, and goes on with its changes under the root's name.
  void note_partition(Oid root, const Table& partition, Lsn position);

  /// Sets `in_primary_key`. The columns must have been found in the catalog.
  void mark_primary_key(Table& table, Knowledge knowledge) const;
  /// Sets `in_key`, and all that the table says of its key and its old rows. Hidden columns and,
  /// under REPLICA IDENTITY FULL, the primary key have to be marked first.
  void mark_key(Table& table, const Lineage& lineage, Knowledge knowledge, Lsn position);

 private:
  using Names = std::vector<std::string>;

  /// What the partitions of a table have in common.
  struct Partitions {
    /// The replica identities other than FULL, each as sorted names of columns.
    std::set<Names> identities;
    /// The key that each has, if it also tells the partitions apart.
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

  /// By root, the identities that the stream has shown, each with the position where the catalog
  /// takes over.
  std::map<Oid, std::map<Names, Lsn>> streamed_;
  /// By root, as of a generation of the catalog. The server describes a root once a partition.
  std::map<Oid, Partitions> known_;
  std::uint64_t generation_ = 0;
};

}  // namespace walcat::change
