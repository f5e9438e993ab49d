#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/change/moment.hpp"
#include "walcat/pg/catalog/publication.hpp"
#include "walcat/pg/catalog/tables.hpp"

// What publications send, from the catalog's own tables. The server's views of that would wait for
// a lock on each table, so they are asked only about tables that are to be read. Names are in the
// server's encoding.
namespace walcat::pg {

using ColumnNames = std::set<std::string>;

/// Those of a table's columns that can make a difference to a publication.
struct NotableColumns {
  /// Empty under REPLICA IDENTITY FULL.
  ColumnNames identity;
  ColumnNames stored_generated;
  ColumnNames virtual_generated;
  /// Complete only if some publication has a column list for the table.
  ColumnNames ordinary;
};

struct Publication {
  /// A table that the publication names.
  struct Member {
    /// Empty if there is no list.
    ColumnNames column_list;
    ColumnNames row_filter_columns;
    bool has_row_filter = false;
    /// Of its row in the catalog, which is replaced when the list or the filter changes.
    change::Oid oid = 0;
    change::Xid added_by = 0;
  };

  change::Oid oid = 0;
  std::string name;
  /// The transaction that created it, or last changed its options or its owner.
  change::Xid written_by = 0;
  bool all_tables = false;
  bool via_root = false;
  bool updates_or_deletes = false;
  bool sends_all_operations = false;
  bool stored_generated = false;
  std::map<std::string, Member> schemas;
  std::map<change::Oid, Member> members;
  /// The tables of its EXCEPT clause.
  std::set<change::Oid> excepted;

  bool includes(const UserTable& table) const {
    if (table.is_covered_by(excepted)) return false;
    return all_tables || members.contains(table.oid) || schemas.contains(table.name.schema);
  }
  /// The table under whose name the changes of `table` are sent; null if they are not sent.
  const UserTable* published_as(const UserTable& table, const TablesByOid& tables) const;
  /// For a table under whose name it sends changes. `generated` is as pg_attribute.attgenerated.
  bool sends_column(const UserTable& table, const std::string& column, char generated) const;
  /// The column list and row filter that the table was added with; empty if it was not added by
  /// name. The server checks UPDATE and DELETE against these even if the table's schema is
  /// published too.
  const Member& declared_for(const UserTable& table) const;
  /// What limits the rows and columns that are sent. Null unless the publication has the table by
  /// name alone, because the server ignores a row filter if the table's schema is published too.
  const Member* restriction_of(const UserTable& table) const;
  bool is_empty() const { return !all_tables && schemas.empty() && members.empty(); }
};

std::vector<Publication> read_publications(Connection& connection, const Publications& names,
                                           const Encoding& encoding);

/// The tables under whose names changes come, each with the publications that send them so.
using Senders = std::map<change::Oid, std::vector<const Publication*>>;
Senders find_senders(const UserTables& tables, const std::vector<Publication>& publications);

/// What the examinations of a set-up share, so that it is read once.
struct PublicationCatalog {
  PublicationCatalog(Connection& connection, const Publications& names);

  /// Empty for a table that has none, and before server 12.
  const NotableColumns& columns_of(const UserTable& table) const;

  std::vector<Publication> publications;
  std::map<change::Oid, NotableColumns> columns;
};

}  // namespace walcat::pg
