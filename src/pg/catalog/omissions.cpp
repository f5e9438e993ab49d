#include "walcat/pg/catalog/omissions.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/pg/client/helper_connection.hpp"

namespace walcat::pg {
namespace {

constexpr std::chrono::seconds time_between_looks{10};

// Null if the database has nothing that could be omitted. Otherwise it changes when those things or
// the publications do.
constexpr const char* omissions_digest_query = R"(
  SELECT CASE WHEN bool_or(omissible) THEN count(*) || '/' || sum(xmin::text::int8) END AS digest
  FROM (SELECT true, c.xmin FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE NOT relispartition
        {} UNION ALL SELECT false, xmin FROM pg_publication
        UNION ALL SELECT false, xmin FROM pg_publication_rel {}) written (omissible, xmin))";

constexpr const char* unlogged_children_query = R"(
  SELECT inhparent, c.oid::regclass AS in_sql, nspname, relname
  FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = relnamespace
  WHERE NOT relispartition AND (relkind = 'f' OR relpersistence = 'u'))";

bool is_in_any(const std::vector<Publication>& publications, const UserTable& table) {
  return std::ranges::any_of(publications,
                             [&](const Publication& one) { return one.includes(table); });
}

std::optional<Finding> find_unlogged_children(Connection& connection, const UserTables& tables,
                                              const std::vector<Publication>& publications,
                                              const change::FilterSettings& filter) {
  const Encoding encoding = connection.server_encoding();
  const Result rows = connection.query(unlogged_children_query, "list the tables that inherit");
  const TablesByOid by_oid = index_by_oid(tables);
  std::set<std::string> children;
  for (int row = 0; row < rows.rows(); ++row) {
    const auto parent = by_oid.find(rows.oid("inhparent", row));
    const change::Lineage child{table_name(rows, row, encoding), {}};
    if (parent != by_oid.end() && is_in_any(publications, *parent->second) &&
        parent->second->lineage.is_wanted(filter) && child.matching(filter.excluded_tables).empty())
      children.insert(encoding.to_utf8(rows.value("in_sql", row)));
  }
  if (children.empty()) return std::nullopt;
  return Finding{
      Finding::Level::warning, "inheritance",
      "the output lacks the rows of these unlogged or foreign tables, which inherit from "
      "a published table: " +
          name_some(std::vector(children.begin(), children.end())),
      "No publication can send those. If you do not need their rows, say so with --exclude-table."};
}

std::string read_digest(Connection& connection) {
  const int version = connection.server_version();
  return connection
      .query(
          fmt::format(omissions_digest_query,
                      version >= since::generated_columns
                          ? "UNION ALL SELECT true, xmin FROM pg_attribute WHERE attgenerated <> ''"
                          : "",
                      version >= since::row_filters
                          ? "UNION ALL SELECT false, xmin FROM pg_publication_namespace"
                          : ""),
          "look for DDL")
      .value("digest");
}

std::optional<Finding> find_generated_columns(Connection& connection, const UserTables& tables,
                                              const PublicationCatalog& catalog,
                                              const change::FilterSettings& filter) {
  const Encoding encoding = connection.server_encoding();
  const Senders senders = find_senders(tables, catalog.publications);
  std::vector<std::string> lacking;
  for (const UserTable& table : tables) {
    if (!senders.contains(table.oid) || !table.lineage.is_wanted(filter)) continue;
    const auto add = [&](const ColumnNames& names, char generated) {
      for (const std::string& name : names) {
        // A column list says what the user wants.
        const auto is_settled = [&](const Publication* one) {
          return one->sends_column(table, name, generated) ||
                 !one->declared_for(table).column_list.empty();
        };
        if (std::ranges::none_of(senders.at(table.oid), is_settled) &&
            !table.lineage.hides(filter, name))
          lacking.push_back(fmt::format("{}.{}", encoding.to_utf8(table.in_sql), name));
      }
    };
    add(catalog.columns_of(table).stored_generated, 's');
    add(catalog.columns_of(table).virtual_generated, 'v');
  }
  if (lacking.empty()) return std::nullopt;
  return Finding{
      Finding::Level::advice, "generated_columns",
      "the output lacks these generated columns: " + name_some(lacking),
      fmt::format("{} If you do not need them, say so with --exclude-column.",
                  connection.server_version() >= since::published_generated_columns
                      ? "The publication sends stored ones with publish_generated_columns = stored."
                      : "Publications can send them only from PostgreSQL 18.")};
}

void keep_looking(const std::stop_token& stop, const Parameters& parameters,
                  const Publications& names, const change::FilterSettings& filter,
                  Findings& known) {
  Waiter waiter{stop};
  for (std::string examined; !waiter.stop_requested();) {
    try {
      waiter.await({.deadline = Clock::now() + timeouts::scaled(time_between_looks)});
      // It is not kept, because a smart shutdown waits for every ordinary connection.
      Connection connection = open_helper_connection(parameters, waiter);
      const std::string digest = read_digest(connection);
      if (digest == examined) continue;
      connection.use_server_encoding();
      const UserTables tables = list_tables(connection, connection.server_encoding());
      Findings found = examine_omissions(connection, {connection, names}, tables, filter);
      for (const Finding& finding : found) {
        if (std::ranges::count(known, finding.message, &Finding::message) == 0)
          log::write(log::Level::warning, finding.message, finding.hint);
      }
      known = std::move(found);
      examined = digest;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) return;
      log::debug("could not examine the publications: {}", printable(error.what()));
    }
  }
}

}  // namespace

std::optional<Finding> find_unpublished_children(const UserTables& tables,
                                                 const std::vector<Publication>& publications,
                                                 const change::FilterSettings& filter,
                                                 const Encoding& encoding) {
  const TablesByOid by_oid = index_by_oid(tables);
  const auto is_fed = [&](change::Oid oid) {
    return is_in_any(publications, *by_oid.at(oid)) && by_oid.at(oid)->lineage.is_wanted(filter);
  };
  std::vector<const UserTable*> children;
  for (const UserTable& table : tables) {
    const auto excepts = [&](const Publication& one) { return one.excepted.contains(table.oid); };
    if (std::ranges::any_of(table.bases, is_fed) && !is_in_any(publications, table) &&
        std::ranges::none_of(publications, excepts) && table.lineage.is_wanted(filter))
      children.push_back(&table);
  }
  if (children.empty()) return std::nullopt;
  return Finding{
      filter.is_strict ? Finding::Level::critical : Finding::Level::warning, "inheritance",
      "the output lacks the rows of these tables, which inherit from a published table "
      "but are not published: " +
          name_some(children, encoding),
      "Give each a replica identity, and add it with ALTER PUBLICATION ... ADD TABLE. If "
      "you do not need its rows, say so with --exclude-table."};
}

Findings examine_omissions(Connection& connection, const PublicationCatalog& catalog,
                           const UserTables& tables, const change::FilterSettings& filter) {
  const Encoding encoding = connection.server_encoding();
  const std::vector<Publication>& publications = catalog.publications;
  Findings findings;
  if (publications.empty()) return findings;
  for (const auto& finding : {find_unpublished_children(tables, publications, filter, encoding),
                              find_unlogged_children(connection, tables, publications, filter),
                              find_generated_columns(connection, tables, catalog, filter)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

std::jthread watch_for_omissions(Parameters parameters, Publications names,
                                 change::FilterSettings filter, Findings& known) {
  return std::jthread{keep_looking, std::move(parameters), std::move(names), std::move(filter),
                      std::ref(known)};
}

}  // namespace walcat::pg
