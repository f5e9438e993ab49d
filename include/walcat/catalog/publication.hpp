#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "walcat/catalog/relation.hpp"

// What publications send, by the server's rules. Its own views of that would wait for a lock on
// each table, so they are asked only about tables that are to be read.
namespace walcat::catalog {

struct Publication {
  /// The catalog's row for a table or a schema that the publication names. It is replaced when the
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
  /// Its options, its name and its owner.
  Xid written_by = 0;
  bool all_tables = false;
  /// It is for all tables, on a server that has the EXCEPT clause.
  bool may_except = false;
  bool via_root = false;
  bool updates_or_deletes = false;
  bool sends_all_operations = false;
  bool stored_generated = false;
  std::map<Oid, Entry> schemas;
  std::map<Oid, Entry> tables;
  /// The tables of its EXCEPT clause.
  std::set<Oid> excepted;

  /// The table under whose name it sends the changes of the first one; null if it sends none.
  const Relation* published_as(std::span<const Relation* const> ancestry) const;

  /// For a table under whose name it sends changes.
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

/// An entry that is added to a publication and removed between two looks leaves no row in the
/// catalog. Yet it can have kept a table's changes back, in an EXCEPT clause, or have lifted a row
/// filter. The only sign is that the server's statistics count more deleted entries than the looks
/// have missed. They are some seconds late, a standby has none, and a crash resets them.
struct EntryLedger {
  /// By the statistics.
  std::uint64_t deleted = 0;
  /// How many entries all publications have had, and the last of those.
  std::uint64_t entries = 0;
  Oid last_entry = 0;
  /// Entries that have gone, and that the statistics have yet to count.
  std::uint64_t owed = 0;

  /// Goes on to a later look, whose entries are sorted. Returns whether one has come and gone.
  bool advance(std::uint64_t now_deleted, const std::vector<Oid>& now_entries);

  bool operator==(const EntryLedger&) const = default;
};

/// Those that send changes under the name of the first table.
std::vector<const Publication*> senders_of(std::span<const Relation* const> ancestry,
                                           const Publications& publications);

}  // namespace walcat::catalog
