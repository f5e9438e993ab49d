#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "walcat/catalog/relation.hpp"

// What publications send, worked out by the server's rules. pg_publication_tables would wait for a
// lock on each table, so the server is asked only about tables that are about to be read.
namespace walcat::catalog {

struct Publication {
  /// A row of pg_publication_rel or pg_publication_namespace. The server replaces the row when the
  /// column list or the row filter changes.
  struct Entry {
    Oid oid = 0;
    Xid written_by = 0;
    /// Empty if there is no list.
    std::vector<ColumnNumber> column_list;
    std::vector<ColumnNumber> row_filter_columns;
    bool has_row_filter = false;

    bool operator==(const Entry&) const = default;
  };

  Oid oid = 0;
  std::string name;
  /// The xmin of the pg_publication row, which holds the options, the name and the owner.
  Xid written_by = 0;
  bool all_tables = false;
  /// The publication is FOR ALL TABLES, on a server that has the EXCEPT clause.
  bool may_except = false;
  bool via_root = false;
  bool updates_or_deletes = false;
  bool sends_all_operations = false;
  bool stored_generated = false;
  std::map<Oid, Entry> schemas;
  std::map<Oid, Entry> tables;
  /// The tables of its EXCEPT clause.
  std::set<Oid> excepted;

  /// The table under whose name the changes of `ancestry.front()` are sent; null if none are.
  const Relation* published_as(std::span<const Relation* const> ancestry) const;

  /// Whether the column is sent. `table` must be one under whose name changes are sent.
  bool sends(const Relation& table, const Column& column) const;

  /// The column list and row filter that the table was added with; empty if it was not added by
  /// name. The server checks UPDATE and DELETE against these even if the table's schema is
  /// published too.
  const Entry& declared_for(const Relation& table) const;

  /// What limits the rows and columns that are sent. The server ignores a row filter if the table's
  /// schema is published too.
  const Entry& restriction_of(const Relation& table) const;

  bool is_empty() const { return !all_tables && schemas.empty() && tables.empty(); }

  bool operator==(const Publication&) const = default;
};

using Publications = std::vector<Publication>;

/// Detects publication entries that were added and removed again between two looks. Such an entry
/// leaves no catalog row, yet it can have held back a table's changes (in an EXCEPT clause) or
/// lifted a row filter. The only sign is that the server's statistics count more deleted entries
/// than the looks have seen disappear. The statistics are some seconds late, a standby has none,
/// and a crash resets them.
struct EntryLedger {
  /// The number of deleted entries, according to the statistics.
  std::uint64_t deleted = 0;
  /// The number of entries in all publications at the last look, and their highest OID.
  std::uint64_t entries = 0;
  Oid last_entry = 0;
  /// Entries that have gone, and that the statistics have yet to count.
  std::uint64_t owed = 0;

  /// Moves on to a later look, and returns whether an entry has come and gone unseen. `now_entries`
  /// must be sorted.
  bool advance(std::uint64_t now_deleted, const std::vector<Oid>& now_entries);

  bool operator==(const EntryLedger&) const = default;
};

/// The publications that send changes under the name of `ancestry.front()`.
std::vector<const Publication*> senders_of(std::span<const Relation* const> ancestry,
                                           const Publications& publications);

}  // namespace walcat::catalog
