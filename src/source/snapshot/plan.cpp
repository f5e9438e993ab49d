#include "walcat/source/snapshot/plan.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace walcat::source::snapshot {
namespace {

using change::Oid;

change::Column describe(const change::CatalogColumn& found, const change::CatalogUpdate& catalog,
                        const Scope& scope) {
  const change::CatalogType* type = &catalog.types.at({found.type_oid, -1});
  change::Column column{.name = found.name, .name_bytes = found.name_bytes};
  if (scope.plugin.decodes_without_descriptions()) {
    column.type_in_sql = type->without_modifier;
    column.type = value::type_by_sql_name(column.type_in_sql);
    return column;
  }
  // For a domain, the plugin goes by the type that it is finally based on.
  while (type->base) type = &catalog.types.at({type->base->oid, -1});
  column.type = value::type_by_oid(type->own.oid);
  column.type_oid = found.type_oid;
  column.type_modifier = found.type_modifier;
  if (column.type_oid >= value::first_own_oid)
    column.base_type = {type->schema, type->own.in_catalog};
  column.in_identity = found.in_identity;
  return column;
}

std::vector<Relation> relations_of(const Selected& selected) {
  if (!selected.is_direct || !selected.table->partitioned)
    return {{*selected.table, selected.conditions}};
  std::vector<Relation> relations;
  for (const pg::UserTable* partition : selected.partitions) {
    if (!partition->partitioned) relations.push_back({*partition, {}});
  }
  return relations;
}

}  // namespace

std::string Part::query(const Relation& relation) const {
  return fmt::format("SELECT {} {}", fmt::join(values, ", "), relation.from_clause(row_filter));
}

bool is_streamed(const change::CatalogColumn& column, const Selected& selected,
                 const Scope& scope) {
  if (column.dropped) return false;
  if (!scope.plugin.reads_publications) return true;
  if (!selected.columns.empty() && !selected.columns.contains(column.number)) return false;
  return std::ranges::any_of(selected.publications, [&](const pg::Publication* publication) {
    return publication->sends_column(*selected.table, column.name, column.generated);
  });
}

std::vector<Part> plan(const std::vector<Selected>& all, const change::CatalogUpdate& catalog,
                       const Scope& scope) {
  std::map<Oid, const change::CatalogTable*> described;
  for (const change::CatalogTable& table : catalog.tables) described[table.oid] = &table;

  std::vector<Part> parts;
  for (const Selected& selected : all) {
    const pg::UserTable& source = *selected.table;
    const change::CatalogTable& found = *described.at(source.oid);
    const char identity = scope.plugin.decodes_without_descriptions() ? '\0' : found.identity;
    change::Table table{.name = source.name,
                        .name_bytes = source.name_bytes,
                        .oid = source.oid,
                        .full_identity = identity == 'f',
                        .default_identity = identity == 'd'};
    std::vector<std::string> values;
    for (const change::CatalogColumn& column : found.columns) {
      if (!is_streamed(column, selected, scope)) continue;
      // A hidden column needs no right to read it, and a virtual one is null in the stream.
      const bool unread =
          column.generated == 'v' || source.lineage.hides(scope.filter, column.name);
      change::Column& added = table.columns.emplace_back(describe(column, catalog, scope));
      added.index = values.size();
      added.in_identity = added.in_identity || table.full_identity;
      values.push_back(unread ? "NULL" : enquote(column.name_bytes, '"'));
    }
    parts.push_back({std::move(table), source.in_sql, std::move(values), selected.row_filter,
                     relations_of(selected)});
  }
  return parts;
}

}  // namespace walcat::source::snapshot
