#include "walcat/source/snapshot/plan.hpp"

#include <map>

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"

namespace walcat::source::snapshot {
namespace {

using change::Oid;

constexpr const char* restrictions_query = R"(
  SELECT c.oid, p.rowfilter, unnest(coalesce(nullif(p.attnames, '{{}}'), '{{NULL}}')) AS attname
  FROM pg_publication_tables p
  JOIN pg_namespace n ON n.nspname = p.schemaname
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.tablename
  WHERE p.pubname IN ({}))";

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

change::Column describe(const change::CatalogColumn& found, const change::CatalogUpdate& catalog,
                        const Scope& scope) {
  const change::CatalogType* type = &catalog.types.at({found.type_oid, -1});
  change::Column column{.name = found.name};
  if (scope.plugin.decodes_without_descriptions()) {
    column.type_in_sql = type->without_modifier;
    column.type = change::type_by_sql_name(column.type_in_sql);
    return column;
  }
  // For a domain, the plugin goes by the type that it is finally based on.
  while (type->base) type = &catalog.types.at({type->base->oid, -1});
  column.type = change::type_by_oid(type->own.oid);
  column.type_oid = found.type_oid;
  column.type_modifier = found.type_modifier;
  if (column.type_oid >= change::first_own_oid)
    column.base_type = {type->schema, type->own.in_catalog};
  column.in_identity = found.in_identity;
  return column;
}

std::vector<std::string> queries_for(const Selected& selected, const std::string& select_list,
                                     const Restriction* restriction) {
  std::vector<std::string> conditions =
      selected.is_direct ? std::vector<std::string>{} : selected.conditions;
  if (restriction != nullptr)
    conditions.push_back(fmt::format("({})", fmt::join(restriction->conditions, ") OR (")));
  const auto query = [&](const pg::UserTable& table) {
    return fmt::format("SELECT {} {}", select_list, from_clause(table, conditions));
  };
  if (!selected.is_direct || !selected.table->partitioned) return {query(*selected.table)};
  std::vector<std::string> queries;
  for (const pg::UserTable* partition : selected.partitions) {
    if (!partition->partitioned) queries.push_back(query(*partition));
  }
  return queries;
}

}  // namespace

std::vector<Part> plan(pg::Connection& connection, const std::vector<Selected>& all,
                       const change::CatalogUpdate& catalog, const Scope& scope) {
  const Encoding encoding = connection.server_encoding();
  const auto restrictions = read_restrictions(connection, scope, encoding);
  const bool sends_generated = !scope.plugin.reads_publications ||
                               connection.server_version() >= since::published_generated_columns;
  std::map<Oid, const change::CatalogTable*> described;
  for (const change::CatalogTable& table : catalog.tables) described[table.oid] = &table;

  std::vector<Part> parts;
  for (const Selected& selected : all) {
    const pg::UserTable& source = *selected.table;
    const auto restricted = restrictions.find(source.oid);
    const Restriction* restriction =
        restricted != restrictions.end() ? &restricted->second : nullptr;
    const change::CatalogTable& found = *described.at(source.oid);
    const char identity = scope.plugin.decodes_without_descriptions() ? '\0' : found.identity;
    change::Table table{.name = source.name,
                        .oid = source.oid,
                        .full_identity = identity == 'f',
                        .default_identity = identity == 'd'};
    std::vector<std::string> values;
    for (const change::CatalogColumn& column : found.columns) {
      if (column.dropped || (column.generated != '\0' && !sends_generated) ||
          (restriction != nullptr && !restriction->columns.contains(column.name)))
        continue;
      // A hidden column needs no right to read it, and a virtual one is null in the stream.
      const bool unread = column.generated == 'v' ||
                          source.lineage.hides(scope.filter, encoding.to_utf8(column.name));
      change::Column& added = table.columns.emplace_back(describe(column, catalog, scope));
      added.index = values.size();
      added.in_identity = added.in_identity || table.full_identity;
      values.push_back(unread ? "NULL" : enquote(column.name, '"'));
    }
    parts.push_back({std::move(table), source.in_sql,
                     queries_for(selected, fmt::to_string(fmt::join(values, ", ")), restriction)});
  }
  return parts;
}

}  // namespace walcat::source::snapshot
