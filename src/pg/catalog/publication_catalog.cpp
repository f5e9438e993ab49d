#include "walcat/pg/catalog/publication_catalog.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/core.h>

#include "walcat/base/server_version.hpp"

namespace walcat::pg {
namespace {

constexpr const char* schemas_query = R"(
  SELECT p.pnpubid AS publication, p.oid, p.xmin, n.nspname
  FROM pg_publication_namespace p JOIN pg_namespace n ON n.oid = p.pnnspid)";

// A row filter is a stored tree, whose constants are spelled as numbers and cannot imitate a
// column.
constexpr const char* restrictions_query = R"(
  SELECT prpubid AS publication, prrelid, attname, attnum = ANY (prattrs) AS listed,
         prqual::text LIKE '%:varattno ' || attnum || ' %' AS in_filter,
         prqual IS NOT NULL AS has_row_filter

  FROM pg_publication_rel JOIN pg_attribute ON attrelid = prrelid AND attnum > 0
  WHERE prattrs IS NOT NULL OR prqual IS NOT NULL)";

constexpr const char* notable_columns_query = R"(
  SELECT * FROM (
    SELECT c.oid, a.attname, a.attgenerated,
           a.attnum = ANY (i.indkey[:i.indnkeyatts - 1]) AS in_identity
    FROM pg_class c
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
      AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
    WHERE c.relkind IN ('r', 'p')) columns
  WHERE in_identity OR attgenerated <> '' {})";

Publication::Member member_from(const Result& rows, int row) {
  return {.oid = rows.oid("oid", row), .added_by = rows.xid("xmin", row)};
}

std::map<change::Oid, NotableColumns> read_notable_columns(Connection& connection) {
  if (connection.server_version() < since::generated_columns) return {};
  const Result rows = connection.query(
      fmt::format(
          notable_columns_query,
          connection.server_version() >= since::row_filters
              ? "OR oid IN (SELECT prrelid FROM pg_publication_rel WHERE prattrs IS NOT NULL)"
              : ""),
      "list the columns");
  const Encoding encoding = connection.server_encoding();
  std::map<change::Oid, NotableColumns> tables;
  for (int row = 0; row < rows.rows(); ++row) {
    NotableColumns& columns = tables[rows.oid("oid", row)];
    const std::string name = encoding.to_utf8(rows.value("attname", row));
    const std::string generated = rows.value("attgenerated", row);
    if (rows.is_true("in_identity", row)) columns.identity.insert(name);
    if (generated.empty()) columns.ordinary.insert(name);
    if (generated == "s") columns.stored_generated.insert(name);
    if (generated == "v") columns.virtual_generated.insert(name);
  }
  return tables;
}

}  // namespace

const UserTable* Publication::published_as(const UserTable& table,
                                           const TablesByOid& tables) const {
  for (const change::Oid above : std::views::reverse(table.ancestors)) {
    const UserTable* ancestor = tables.at(above);
    if (includes(*ancestor)) return via_root ? ancestor : &table;
  }
  return includes(table) ? &table : nullptr;
}

bool Publication::sends_column(const UserTable& table, const std::string& column,
                               char generated) const {
  const Member* const member = restriction_of(table);
  if (member != nullptr && !member->column_list.empty())
    return member->column_list.contains(column);
  return generated == '\0' || (generated == 's' && stored_generated);
}

const Publication::Member& Publication::declared_for(const UserTable& table) const {
  static const Member none;
  const auto member = members.find(table.oid);
  return member != members.end() ? member->second : none;
}

const Publication::Member* Publication::restriction_of(const UserTable& table) const {
  const auto member = members.find(table.oid);
  return member == members.end() || schemas.contains(table.name.schema) ? nullptr : &member->second;
}

std::vector<Publication> read_publications(Connection& connection, const Publications& names,
                                           const Encoding& encoding) {
  std::map<std::string, Publication> by_oid;
  const auto for_each_row = [&](const std::string& query, const auto& visit) {
    const Result rows = connection.query(query, "read the publications");
    for (int row = 0; row < rows.rows(); ++row) {
      const auto found = by_oid.find(rows.value("publication", row));
      if (found != by_oid.end()) visit(found->second, rows, row);
    }
  };
  const auto member = [&](Publication& of, const Result& rows, int row) -> Publication::Member& {
    return of.members[rows.oid("prrelid", row)];
  };

  // *, because the columns differ from version to version.
  const Result all =
      connection.query("SELECT oid, xmin, * FROM pg_publication", "read the publications");
  for (int row = 0; row < all.rows(); ++row) {
    if (std::ranges::count(names, encoding.to_utf8(all.value("pubname", row))) == 0) continue;
    by_oid[all.value("oid", row)] = {
        .oid = all.oid("oid", row),
        .name = all.value("pubname", row),
        .written_by = all.xid("xmin", row),
        .all_tables = all.is_true("puballtables", row),
        .via_root = all.is_true("pubviaroot", row),
        .updates_or_deletes = all.is_true("pubupdate", row) || all.is_true("pubdelete", row),
        .sends_all_operations =
            std::ranges::all_of(std::array{"pubinsert", "pubupdate", "pubdelete", "pubtruncate"},
                                [&](const char* column) { return all.is_true(column, row); }),
        .stored_generated = all.value("pubgencols", row) == "s"};
  }
  for_each_row("SELECT prpubid AS publication, oid, xmin, * FROM pg_publication_rel",
               [&](Publication& of, const Result& rows, int row) {
                 if (rows.is_true("prexcept", row)) {
                   of.excepted.insert(rows.oid("prrelid", row));
                 } else {
                   member(of, rows, row) = member_from(rows, row);
                 }
               });
  if (connection.server_version() >= since::row_filters) {
    for_each_row(schemas_query, [&](Publication& of, const Result& rows, int row) {
      of.schemas[encoding.to_utf8(rows.value("nspname", row))] = member_from(rows, row);
    });
    for_each_row(restrictions_query, [&](Publication& of, const Result& rows, int row) {
      Publication::Member& table = member(of, rows, row);
      table.has_row_filter = rows.is_true("has_row_filter", row);
      if (rows.is_true("listed", row))
        table.column_list.insert(encoding.to_utf8(rows.value("attname", row)));
      if (rows.is_true("in_filter", row))
        table.row_filter_columns.insert(encoding.to_utf8(rows.value("attname", row)));
    });
  }

  std::vector<Publication> publications;
  publications.reserve(by_oid.size());
  for (auto& [oid, publication] : by_oid) publications.push_back(std::move(publication));
  std::ranges::sort(publications, {}, &Publication::name);
  return publications;
}

Senders find_senders(const UserTables& tables, const std::vector<Publication>& publications) {
  const TablesByOid by_oid = index_by_oid(tables);
  Senders senders;
  for (const UserTable& table : tables) {
    for (const Publication& one : publications) {
      if ((one.via_root || !table.partitioned) && one.published_as(table, by_oid) == &table)
        senders[table.oid].push_back(&one);
    }
  }
  // Changes come under the name of the highest table that is published.
  for (const UserTable& table : tables) {
    if (std::ranges::any_of(table.ancestors, [&](change::Oid up) { return senders.contains(up); }))
      senders.erase(table.oid);
  }
  return senders;
}

PublicationCatalog::PublicationCatalog(Connection& connection, const Publications& names)
    : publications(read_publications(connection, names, connection.server_encoding())),
      columns(read_notable_columns(connection)) {}

const NotableColumns& PublicationCatalog::columns_of(const UserTable& table) const {
  static const NotableColumns none;
  const auto found = columns.find(table.oid);
  return found != columns.end() ? found->second : none;
}

}  // namespace walcat::pg
