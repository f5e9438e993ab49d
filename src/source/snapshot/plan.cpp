#include "walcat/source/snapshot/plan.hpp"

#include <map>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/pg/catalog/publication.hpp"
#include "walcat/source/snapshot/unstreamed.hpp"

namespace walcat::source::snapshot {
namespace {

using change::Oid;

// For a domain, the plugin goes by the type that it is finally based on.
constexpr const char* columns_query = R"(
  SELECT a.attname, a.atttypid, a.atttypmod, format_type(a.atttypid, NULL) AS type_in_sql,
         a.attgenerated, c.relreplident, base.oid AS base, base.typname, n.nspname,
         c.relreplident = 'f' OR a.attnum = ANY (i.indkey[:i.indnkeyatts - 1]) AS in_identity
  FROM pg_class c
  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
    AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
  CROSS JOIN LATERAL (
    WITH RECURSIVE down AS (
      SELECT oid, typbasetype, typname, typnamespace FROM pg_type WHERE oid = a.atttypid
      UNION ALL
      SELECT t.oid, t.typbasetype, t.typname, t.typnamespace
      FROM down JOIN pg_type t ON t.oid = down.typbasetype)
    SELECT * FROM down WHERE typbasetype = 0) base
  JOIN pg_namespace n ON n.oid = base.typnamespace
  WHERE c.oid = {} ORDER BY a.attnum)";

constexpr const char* restrictions_query = R"(
  SELECT c.oid, p.rowfilter, unnest(coalesce(nullif(p.attnames, '{{}}'), '{{NULL}}')) AS attname
  FROM pg_publication_tables p
  JOIN pg_namespace n ON n.nspname = p.schemaname
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.tablename
  WHERE p.pubname IN ({}))";

constexpr Oid first_unfixed_oid = 10000;

/// What publications send of a table, from server 15.
struct Restriction {
  std::set<std::string> columns;
  /// A row is sent if it meets any.
  std::set<std::string> conditions;
};

std::map<Oid, Restriction> read_restrictions(pg::Connection& connection, const Scope& scope,
                                             const Encoding& encoding) {
  if (scope.publications.empty() || connection.server_version() < since::row_filters) return {};
  std::vector<std::string> names;
  names.reserve(scope.publications.size());
  for (const std::string& name : scope.publications)
    names.push_back(connection.quote(encoding.from_utf8(name)));
  const pg::Result rows = connection.query(fmt::format(restrictions_query, fmt::join(names, ", ")),
                                           "read the publications");
  std::map<Oid, Restriction> restrictions;
  for (int row = 0; row < rows.rows(); ++row) {
    Restriction& restriction = restrictions[rows.number<Oid>("oid", row).value_or(0)];
    restriction.columns.insert(rows.value("attname", row));
    const std::string condition = rows.value("rowfilter", row);
    restriction.conditions.insert(condition.empty() ? "true" : condition);
  }
  return restrictions;
}

change::Column column_at(const pg::Result& rows, int row, const Scope& scope) {
  change::Column column{.name = rows.value("attname", row)};
  if (scope.plugin.decodes_without_descriptions()) {
    column.type = change::type_by_sql_name(rows.value("type_in_sql", row));
    return column;
  }
  column.type = change::type_by_oid(rows.number<Oid>("base", row).value_or(0));
  column.type_oid = rows.number<Oid>("atttypid", row).value_or(0);
  column.type_modifier = rows.number<std::int32_t>("atttypmod", row).value_or(-1);
  if (column.type_oid >= first_unfixed_oid)
    column.base_type = {rows.value("nspname", row), rows.value("typname", row)};
  column.in_identity = rows.is_true("in_identity", row);
  return column;
}

Part describe(pg::Connection& connection, const pg::UserTable& source, const Scope& scope,
              const Restriction* restriction, std::vector<std::string> conditions,
              const Encoding& encoding) {
  const pg::Result rows =
      connection.query(fmt::format(columns_query, source.oid), "list the columns");
  const std::string identity =
      scope.plugin.decodes_without_descriptions() ? "" : rows.value("relreplident");
  Part part{.table = {.name = source.name,
                      .oid = source.oid,
                      .full_identity = identity == "f",
                      .default_identity = identity == "d",
                      .version = 1},
            .in_sql = source.in_sql};

  const bool sends_generated = !scope.plugin.reads_publications ||
                               connection.server_version() >= since::published_generated_columns;
  std::vector<std::string> values;
  for (int row = 0; row < rows.rows(); ++row) {
    change::Column column = column_at(rows, row, scope);
    const std::string generated = rows.value("attgenerated", row);
    if (!generated.empty() && !sends_generated) continue;
    if (restriction != nullptr && !restriction->columns.contains(column.name)) continue;
    // A hidden column needs no right to read it, and a virtual one is null in the stream.
    const bool unread =
        generated == "v" || source.lineage.hides(scope.filter, encoding.to_utf8(column.name));
    values.push_back(unread ? "NULL" : enquote(column.name, '"'));
    column.index = part.table.columns.size();
    part.table.columns.push_back(std::move(column));
  }
  part.query = fmt::format("SELECT {} FROM {}{}", fmt::join(values, ", "),
                           source.partitioned ? "" : "ONLY ", source.in_sql);
  if (restriction != nullptr)
    conditions.push_back(fmt::format("({})", fmt::join(restriction->conditions, ") OR (")));
  if (!conditions.empty())
    part.query += fmt::format(" WHERE ({})", fmt::join(conditions, ") AND ("));
  return part;
}

}  // namespace

bool Scope::covers(const change::QualifiedName& name, const change::Lineage& lineage,
                   const Encoding& encoding) const {
  return lineage.is_wanted(filter) &&
         (!wants || wants(encoding.to_utf8(name.schema), encoding.to_utf8(name.name)));
}

std::vector<Part> plan(pg::Connection& connection, const Scope& scope) {
  const Encoding encoding = connection.server_encoding();
  const pg::UserTables tables = pg::list_tables(connection, encoding);
  const std::set<Oid> published = pg::published_tables(connection, scope.publications, encoding);
  const auto restrictions = read_restrictions(connection, scope, encoding);

  auto conditions = leave_out_unstreamed(connection, tables, scope, encoding);
  std::vector<Part> parts;
  std::map<Oid, std::size_t> roots;
  for (const pg::UserTable& table : tables) {
    // Changes come under the name of the highest table that is published.
    const bool named = scope.publications.empty()
                           ? !table.partitioned
                           : published.contains(table.oid) && !table.has_ancestor_in(published);
    if (!named || !scope.covers(table.name, table.lineage, encoding)) continue;
    const auto restriction = restrictions.find(table.oid);
    roots[table.oid] = parts.size();
    parts.push_back(describe(connection, table, scope,
                             restriction != restrictions.end() ? &restriction->second : nullptr,
                             std::move(conditions[table.oid]), encoding));
    parts.back().storage = {table.oid};
  }
  for (const pg::UserTable& table : tables) {
    for (const Oid ancestor : table.ancestors) {
      if (const auto root = roots.find(ancestor); root != roots.end())
        parts[root->second].storage.push_back(table.oid);
    }
  }
  return parts;
}

}  // namespace walcat::source::snapshot
