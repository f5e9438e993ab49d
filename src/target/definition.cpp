#include "walcat/target/definition.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/error.hpp"
#include "walcat/catalog/fingerprint.hpp"
#include "walcat/change/lineage.hpp"
#include "walcat/change/mask.hpp"

namespace walcat::target {
namespace {

using Members = std::vector<std::shared_ptr<const catalog::Relation>>;

/// The table itself, or those of its partitions that have files.
Members members_with_files(const change::Table& table, const catalog::Catalog& catalog) {
  if (!table.relation->is_partitioned()) return {table.relation};
  Members members = catalog.partitions_of(table.oid);
  std::erase_if(members, [](const auto& member) { return member->file == 0; });
  return members;
}

// Each partition has its own copy of the value. One that was created after the column has none.
void find_missing_value(const std::string& name, const Members& members, Column& column) {
  for (const auto& member : members) {
    const catalog::Column* const own = member->column(name);
    if (own == nullptr || !own->has_missing_value) continue;
    const bool is_damaged = contains(own->missing_value, "\uFFFD");
    if (is_damaged || column.missing_value.value_or(own->missing_value) != own->missing_value)
      column.has_known_values = false;
    column.missing_value = own->missing_value;
  }
}

void add_facts(const catalog::Column& found, Column& column) {
  column.number = found.number;
  column.written_by = found.written_by;
  column.is_generated = found.generated != '\0';
  const bool has_expression = column.is_generated || !found.expression.empty();
  column.properties = {.not_null = found.not_null,
                       .identity = found.identity,
                       .expression = has_expression ? extend_crc(0, found.expression) | 1U : 0};
}

// A masked value is no longer what the column's expression gives.
void apply_mask(const change::Column& described, Column& column) {
  if (described.shown(described.in_catalog->expression).empty()) column.properties.expression = 0;
  column.is_generated = false;
  if (!column.missing_value) return;
  std::string buffer;
  const auto masked = described.mask->apply(*column.missing_value, buffer);
  column.missing_value = masked ? std::optional{std::string{masked->text}} : std::nullopt;
}

/// Whether the target may compute the column. It does so from masked values, if its inputs are.
bool is_computed(const catalog::Column& column, const catalog::Relation& table,
                 const change::FilterSettings& filter, const catalog::Catalog& catalog) {
  if (column.generated == '\0' || table.has_column_list || !filter.copies_definitions) return false;
  if (!filter.names_columns()) return true;
  if (catalog.history(table.oid) == nullptr) return false;
  const change::Lineage lineage{table, catalog};
  return !lineage.hides(filter, column) &&
         (lineage.mask_of(filter, column) == nullptr || lineage.derives_from_mask(filter, column));
}

std::string type_in_sql(Oid type, std::int32_t modifier, const catalog::Catalog& catalog) {
  const catalog::DataType* const found = catalog.type(type, modifier);
  return found != nullptr ? found->with_modifier : "";
}

// NOLINTNEXTLINE(misc-no-recursion): an element is no array, but may be a domain over one
std::string base_type_of(const catalog::DataType* type, const catalog::Catalog& catalog) {
  while (type != nullptr && type->base) type = catalog.type(type->base->first, type->base->second);
  if (type == nullptr) return {};
  if (!type->with_modifier.ends_with("[]")) return type->with_modifier;
  const catalog::DataType* const element = catalog.type(type->element);
  if (element == nullptr || element->delimiter != ',') return {};
  return element->base ? base_type_of(element, catalog) + "[]" : type->with_modifier;
}

// The stream lacks the generated columns, and those that are newer than its change.
void add_unsent_columns(const change::Table& table, const change::FilterSettings& filter,
                        const catalog::Catalog& catalog, Definition& definition) {
  const catalog::Relation& relation = *table.relation;
  const bool is_current = definition.basis == Definition::Basis::catalog;
  std::set<ColumnNumber> described;
  for (const change::Column& column : table.columns) {
    if (!column.hidden || column.excluded || column.in_catalog->generated == '\0')
      described.insert(column.number());
  }
  for (const catalog::Column& found : relation.live_columns()) {
    if (described.contains(found.number) ||
        (is_current && !is_computed(found, relation, filter, catalog)))
      continue;
    add_facts(found, definition.columns.emplace_back(
                         Column{.name = found.name,
                                .type = type_in_sql(found.type, found.type_modifier, catalog),
                                .type_oid = found.type,
                                .is_sent = false}));
  }
  std::ranges::sort(definition.columns, {}, &Column::number);
}

void add_primary_key(const catalog::Key& key, Definition& definition) {
  const auto is_shown = [&](ColumnNumber number) { return definition.column(number) != nullptr; };
  if (key.is_partial || !std::ranges::all_of(key.columns, is_shown)) return;
  std::size_t rank = 0;
  for (const ColumnNumber number : key.columns)
    std::ranges::find(definition.columns, number, &Column::number)->properties.primary_rank =
        ++rank;
  definition.has_deferrable_key = key.is_deferrable;
}

/// A masked column by which `parent` is partitioned; null if there is none.
const Column* masked_partition_column(const catalog::Relation& parent, const Definition& table) {
  for (const auto* numbers : {&parent.partition_columns, &parent.partition_inputs}) {
    for (const std::string& name : parent.names_of(*numbers)) {
      const Column* const column = table.column(name);
      if (column != nullptr && column->mask != 0) return column;
    }
  }
  return nullptr;
}

// The target's partition would show its bounds, and refuse the masked values.
void require_clear_bounds(const catalog::Relation& ancestor, const Definition& partition) {
  const Column* const column = masked_partition_column(ancestor, partition);
  if (column == nullptr) return;
  throw Error{ErrorKind::refused,
              fmt::format("column \"{}\" of partition {} is masked, but {} is partitioned by it",
                          printable(column->name), quoted(partition.name), quoted(ancestor.name)),
              "Publish the partitions under their root's name, with publish_via_partition_root."};
}

bool has_masked_bounds(const catalog::Relation& root, const catalog::Catalog& catalog,
                       const Definition& table) {
  return masked_partition_column(root, table) != nullptr ||
         std::ranges::any_of(catalog.partitions_of(root.oid), [&](const auto& partition) {
           return masked_partition_column(*partition, table) != nullptr;
         });
}

void add_relatives(const catalog::Relation& relation, const catalog::Catalog& catalog,
                   Definition& definition) {
  definition.shares_columns =
      relation.parent != 0 || !relation.bases.empty() || relation.has_children;
  definition.attached_by = relation.attached_by;
  for (const catalog::Relation* above : catalog.ancestry(relation)) {
    if (above->oid == definition.oid) continue;
    require_clear_bounds(*above, definition);
    definition.ancestors.push_back({above->oid, above->name, above->attached_by});
  }
}

void add_storage(const Members& members, Definition& definition) {
  const auto oldest = std::ranges::min_element(members, {}, &catalog::Relation::oid);
  if (oldest != members.end())
    definition.storage = {(*oldest)->oid, (*oldest)->file, (*oldest)->toast};
}

}  // namespace

const Column* Definition::column(ColumnNumber number) const {
  const auto found = std::ranges::lower_bound(columns, number, {}, &Column::number);
  return found != columns.end() && found->number == number ? &*found : nullptr;
}

const Column* Definition::column(const std::string& column_name) const {
  const auto found = std::ranges::find(columns, column_name, &Column::name);
  return found != columns.end() ? &*found : nullptr;
}

std::vector<std::string> Definition::primary_key() const {
  std::map<std::size_t, std::string> ranked;
  for (const Column& one : columns) ranked[one.properties.primary_rank] = one.name;
  ranked.erase(0);
  const auto names = ranked | std::views::values;
  return {names.begin(), names.end()};
}

std::vector<std::string> Definition::key() const {
  std::vector<std::string> names;
  for (const Column& one : columns) {
    if (one.in_key) names.push_back(one.name);
  }
  return names;
}

Definition define(const change::Table& table, bool is_current, const change::FilterSettings& filter,
                  const catalog::Catalog& catalog) {
  using Basis = Definition::Basis;
  Definition definition{.oid = table.oid, .name = table.name};
  if (!is_current) definition.basis = table.has_column_numbers ? Basis::stream : Basis::guess;
  const auto today = catalog.table(table.oid);
  if (definition.basis == Basis::guess && !today) definition.basis = Basis::gone;
  const bool has_numbers = is_current || table.has_column_numbers;
  const Members members = has_numbers ? members_with_files(table, catalog) : Members{};
  // The partitions are those of the last look, and have the columns' names of that time.
  const auto& named =
      has_numbers && today && table.relation->is_partitioned() ? today : table.relation;

  for (const change::Column& described : table.columns) {
    if (described.hidden) continue;
    Column& column = definition.columns.emplace_back(
        Column{.name = described.name,
               .type = type_in_sql(described.type_oid, described.type_modifier, catalog),
               .base_type =
                   base_type_of(catalog.type(described.type_oid, described.type_modifier), catalog),
               .type_oid = described.type_oid,
               .in_key = described.in_key && table.has_key,
               .mask = described.mask_id()});
    if (!has_numbers) continue;
    add_facts(*described.in_catalog, column);
    const catalog::Column* const latest = named->column(column.number);
    column.has_known_values = latest != nullptr;
    if (latest != nullptr && !latest->is_dropped) find_missing_value(latest->name, members, column);
    if (described.mask) apply_mask(described, column);
  }
  if (!has_numbers) return definition;

  const catalog::Relation& relation = *table.relation;
  add_unsent_columns(table, filter, catalog, definition);
  add_primary_key(relation.primary_key, definition);
  definition.last_column = static_cast<ColumnNumber>(relation.columns.size());
  add_storage(members, definition);
  definition.is_partitioned = relation.is_partitioned();
  if (filter.copies_definitions) add_relatives(relation, catalog, definition);
  definition.has_masked_bounds =
      table.masks_columns && has_masked_bounds(relation, catalog, definition);
  definition.has_full_identity = table.full_identity;
  definition.stamp = table.stamp;
  return definition;
}

}  // namespace walcat::target
