#include "walcat/source/snapshot/selection.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "walcat/change/lineage.hpp"
#include "walcat/pg/client/session.hpp"

namespace walcat::source::snapshot {
namespace {

change::Column describe_column(const catalog::Column& found, const catalog::Catalog& catalog,
                               const Scope& scope) {
  const catalog::DataType* type = catalog.type(found.type);
  change::Column column{.name = found.name, .name_bytes = found.name_bytes, .in_catalog = &found};
  if (scope.plugin.decodes_without_descriptions()) {
    column.type_in_sql = type->without_modifier;
    column.type = value::type_by_sql_name(column.type_in_sql);
    return column;
  }
  // For a domain, the plugin goes by the type that it is finally based on.
  while (type->base) type = catalog.type(type->base->first);
  column.type = value::type_by_oid(type->oid);
  column.type_oid = found.type;
  column.type_modifier = found.type_modifier;
  if (column.type_oid >= value::first_own_oid) column.base_type = type->name;
  return column;
}

}  // namespace

std::string Scope::set_up(std::chrono::milliseconds lock_timeout) const {
  return fmt::format("{}; {}", pg::session::for_reading(row_security, lock_timeout, server_version),
                     settings);
}

std::optional<catalog::Source> published_source(catalog::Oid table, const catalog::Catalog& catalog,
                                                const Scope& scope) {
  catalog::Source source{.table = catalog.table(table), .all_publications = catalog.publications()};
  if (!source.table || !source.table->is_publishable() || !scope.format_wants(source.table->name))
    return std::nullopt;
  const catalog::Ancestry ancestry = catalog.ancestry(*source.table);
  source.publications = senders_of(ancestry, *source.all_publications);
  if (scope.publications.empty() ? source.table->is_partitioned() : source.publications.empty())
    return std::nullopt;
  source.partitions = catalog.partitions_of(table);
  for (const catalog::Relation* above : ancestry | std::views::drop(1))
    source.ancestors.push_back(catalog.table(above->oid));
  return source;
}

std::optional<catalog::Source> source_for(catalog::Oid table, const catalog::Catalog& catalog,
                                          const Scope& scope) {
  auto source = published_source(table, catalog, scope);
  const bool is_wanted =
      source && (!scope.filter.names_anything() ||
                 change::Lineage{*source->table, catalog}.is_wanted(scope.filter));
  return is_wanted ? source : std::nullopt;
}

change::Table describe(const catalog::Source& source, const catalog::Catalog& catalog,
                       const Scope& scope) {
  const catalog::Relation& found = *source.table;
  const char identity = scope.plugin.decodes_without_descriptions() ? '\0' : found.identity;
  change::Table table{.name = found.name,
                      .name_bytes = found.name_bytes,
                      .oid = found.oid,
                      .full_identity = identity == 'f',
                      .default_identity = identity == 'd',
                      .relation = source.table};
  const bool has_index = identity != '\0' && !found.identity_key.is_deferrable;
  table.columns.reserve(found.columns.size());
  for (const catalog::Column& column : found.live_columns()) {
    const auto sends = [&](const catalog::Publication* one) { return one->sends(found, column); };
    if (scope.plugin.reads_publications && std::ranges::none_of(source.publications, sends))
      continue;
    change::Column& added = table.columns.emplace_back(describe_column(column, catalog, scope));
    added.index = table.columns.size() - 1;
    added.in_identity =
        table.full_identity ||
        (has_index && std::ranges::count(found.identity_key.columns, column.number) > 0);
  }
  return table;
}

std::string omission_of(const catalog::Relation& table, const catalog::Catalog& catalog,
                        const Scope& scope) {
  // A materialized view is streamed only when it is refreshed concurrently, which takes a unique
  // index.
  const bool is_view = table.kind == 'm' && table.unique_indexes > 0;
  if (!is_view && (table.parent == 0 || table.is_publishable() || table.is_partitioned()))
    return {};
  const catalog::Ancestry ancestry = catalog.ancestry(table);
  const auto has_parent = [&](const catalog::Publication& one) {
    return ancestry.size() > 1 && one.published_as(std::span{ancestry}.subspan(1)) != nullptr;
  };
  if ((!scope.publications.empty() && std::ranges::none_of(*catalog.publications(), has_parent)) ||
      !scope.format_wants(table.name) || !change::Lineage{table, catalog}.is_wanted(scope.filter))
    return {};
  const std::string name = printable(table.name.schema + "." + table.name.name);
  return is_view
             ? fmt::format("materialized view {}, of which only concurrent refreshes are streamed",
                           name)
             : fmt::format("{} partition {}, whose changes are not streamed",
                           table.kind == 'f' ? "foreign" : "unlogged", name);
}

}  // namespace walcat::source::snapshot
