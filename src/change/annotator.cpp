#include "walcat/change/annotator.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/not_ready.hpp"
#include "walcat/change/column_match.hpp"
#include "walcat/change/history_state.hpp"
#include "walcat/change/keys.hpp"
#include "walcat/change/structures.hpp"

namespace walcat::change {

using Recency = Annotation::Recency;

Annotator::Annotator(const FilterSettings& filter, const TableNeeds& needs, const Context& context)
    : filter_(filter),
      needs_(needs),
      context_(context),
      placements_(filter, context.schema),
      table_filter_(filter, context),
      ddl_watch_(context, placements_) {
  context.schema.set_needs({.types = needs.type_names || needs.structures,
                            .defaults = needs.defaults,
                            .origins = needs.origins,
                            .unique_keys = needs.unique_keys,
                            .standard_styles = needs.standard_styles});
}

void Annotator::prepare() {
  poll();
  const bool keeps_keys = (needs_.keys || needs_.primary_keys) && context_.states.outlasts_run();
  if (filter_.names_anything() || keeps_keys) context_.schema.require({});
  store_histories();
}

void Annotator::begin(Xid xid) {
  xid_ = xid;
  next_round();
}

void Annotator::next_round() {
  ++round_;
  generation_ = context_.schema.generation();
}

void Annotator::commit(Lsn end, bool is_empty) {
  SchemaCache& schema = context_.schema;
  const Moment moment{.xid = xid_};
  // Read soon after DDL, so that it is sure to come before the next changes.
  if (is_empty && filter_.names_tables()) schema.require_frequent(moment);
  ddl_watch_.commit(moment, is_empty);
  schema.forget_before(end);
  store_histories();
}

bool Annotator::needs_catalog(const Table& table) const {
  const bool has_key =
      table.default_identity && std::ranges::any_of(table.columns, &Column::in_identity);
  return filter_.names_anything() || needs_.column_numbers || (needs_.primary_keys && !has_key) ||
         (needs_.keys && key_needs_catalog(table)) ||
         ((needs_.structures || (needs_.type_names && table.oid != 0)) &&
          std::ranges::any_of(table.columns, &Column::has_own_type));
}

const Annotation& Annotator::check(Table& table, Lsn lsn) {
  const SchemaCache& schema = context_.schema;
  Moment moment{lsn, xid_, xid_};
  // pgoutput describes a table again after any DDL on it.
  Annotation::Basis basis{.recency = table.oid != 0 ? Recency::covering : Recency::recent};
  if (table.annotation) {
    basis = table.annotation->basis;
    if (table.oid != 0 || basis.ddl_signs == ddl_watch_.signs())
      moment.no_ddl_since = table.no_ddl_since;
  } else if (!needs_catalog(table)) {
    basis.recency = Recency::any;
  }

  ddl_watch_.require(basis.recency, moment);
  if (table.oid == 0) moment.no_ddl_since = ddl_watch_.without_signs_since(moment.no_ddl_since);
  if (!table.annotation || basis.has_pending_ddl || basis.cache_generation != schema.generation())
    table.annotation = make(table, moment, needs_catalog(table));

  Annotation& annotation = *table.annotation;
  annotation.basis.round = round_;
  annotation.basis.ddl_signs = ddl_watch_.signs();
  annotation.basis.cache_generation = schema.generation();
  table.no_ddl_since = moment.no_ddl_since;
  if (annotation.basis.recency == Recency::frequent)
    ddl_watch_.note_handled(annotation.basis, moment);
  return annotation;
}

Annotation Annotator::make(Table& table, const Moment& moment, bool uses_catalog) {
  const Placement placement = uses_catalog ? place(table, moment) : Placement{};
  table.serial = new_serial();
  table.has_key = table.key_is_deferrable = table.hides_columns = false;
  table.catalog_oid = placement.table != nullptr ? placement.table->oid : 0;
  Annotation annotation;
  if (uses_catalog)
    annotation.basis = {.table = table.catalog_oid,
                        .recency = recency_for(table, placement),
                        .has_pending_ddl = placement.has_pending_ddl};
  ddl_watch_.require(annotation.basis.recency, moment);
  annotation.wanted = !filter_.names_anything() || table_filter_.wants(table, placement);
  if (!annotation.wanted) return annotation;

  if (needs_.type_names || (needs_.structures && uses_catalog))
    context_.schema.require_types(table);
  if (filter_.names_columns()) table_filter_.hide_columns(table, placement, moment);
  table.hides_columns = std::ranges::any_of(table.columns, &Column::hidden);
  if (table.default_identity && std::ranges::any_of(table.columns, &Column::in_identity)) {
    for (Column& column : table.columns) column.in_primary_key = column.in_identity;
  } else if (needs_.primary_keys || (needs_.keys && table.full_identity)) {
    mark_primary_key(table, placement.table, moment, context_, annotation);
  }
  if (needs_.keys)
    mark_key(table, table.oid != 0 ? placement.table : nullptr, moment, context_, annotation);
  if (needs_.structures) add_structures(table, moment, context_, annotation);
  return annotation;
}

Placement Annotator::place(Table& table, const Moment& moment) {
  SchemaCache& schema = context_.schema;
  Placement placement = placements_.place(table, moment);
  const TableHistory* history = placement.table;
  const auto matches = history != nullptr ? match_columns(table, *history, moment)
                                          : std::vector<ColumnMatch>(table.columns.size());
  bool is_as_in_catalog = history != nullptr;
  for (Column& column : table.columns) {
    const CatalogColumn* match = matches[column.index].likeliest;
    column.number = match != nullptr ? match->number : std::int16_t{0};
    is_as_in_catalog = is_as_in_catalog && match != nullptr && match->name == column.name;
  }
  // Whatever looks unusual may only be newer than the cache. No read is taken in during this call,
  // so the placement's pointers stay valid.
  if (!is_as_in_catalog || !std::ranges::is_sorted(table.columns, {}, &Column::number) ||
      placement.could_be_attached || context_.warnings.is_strict()) {
    const std::uint64_t generation = schema.generation();
    schema.require(moment);
    if (schema.generation() != generation) throw NotReady{{.deadline = at_once}};
  }
  learn_names(table, placement, moment);
  if (history != nullptr && (placement.could_be_attached || is_worth_keeping(*history)))
    ddl_watch_.note_taken_for_earlier(*history, moment);
  return placement;
}

void Annotator::learn_names(const Table& table, const Placement& placement, const Moment& moment) {
  SchemaCache& schema = context_.schema;
  const auto learn_columns = [&](const TableHistory& history) {
    const std::vector<ColumnMatch> matches = match_columns(table, history, moment);
    for (const Column& column : table.columns) {
      const auto& [likeliest, others] = matches[column.index];
      if (likeliest == nullptr || likeliest->name == column.name) continue;
      schema.learn_column_name(history.oid, likeliest->number, column.name);
      for (const CatalogColumn* other : others)
        schema.learn_column_name(history.oid, other->number, column.name);
    }
  };
  if (schema.misses_ddl_of(moment.xid)) return;
  if (placement.table != nullptr) schema.learn_name(placement.table->oid, table.name);
  for (const Placement::Possibility& possibility : placement.possibilities) {
    if (possibility.renamed_to != nullptr)
      schema.learn_name(possibility.renamed_to->oid, table.name);
  }
  if (filter_.excluded_columns.empty()) return;
  if (placement.table != nullptr) learn_columns(*placement.table);
  // A column is renamed in all partitions at once, so its former name counts for them all.
  for (const Placement::Possibility& possibility : placement.possibilities) {
    for (const TableHistory* relative : possibility.relatives) {
      if (resembles(table, *relative, moment)) learn_columns(*relative);
    }
  }
}

Recency Annotator::recency_for(const Table& table, const Placement& placement) const {
  if (context_.schema.misses_ddl_of(xid_) || placement.could_be_attached) return Recency::covering;
  const bool is_partition = std::ranges::any_of(
      placement.possibilities, [](const auto& one) { return !one.relatives.empty(); });
  // pgoutput says nothing when a partition's ancestor is renamed.
  const bool parent_matters = is_partition && filter_.names_tables();
  if (table.oid != 0 && !parent_matters) return Recency::any;
  if (context_.warnings.is_strict()) return Recency::covering;
  return parent_matters ? Recency::frequent : Recency::recent;
}

DroppedTables Annotator::find_dropped(std::span<const DescribedTable> tables, Lsn lsn) {
  SchemaCache& schema = context_.schema;
  poll();
  schema.require_recent({lsn, xid_});
  DroppedTables dropped{.position = schema.position()};
  for (const auto& [oid, xid] : tables) {
    const TableHistory* history = schema.find(oid);
    if (schema.visibility().has_finished(xid) && (history == nullptr || history->gone_at))
      dropped.tables.push_back(oid);
  }
  return dropped;
}

bool Annotator::is_worth_keeping(const TableHistory& table) const {
  const auto may_exclude = [&](const std::string& name) { return table_filter_.may_exclude(name); };
  return placements_.is_named(table) ||
         ((needs_.keys || needs_.primary_keys) && table.identity == 'f') ||
         std::ranges::any_of(table.columns, may_exclude, &CatalogColumn::name) ||
         std::ranges::any_of(table.former_column_names, [&](const auto& former) {
           return std::ranges::any_of(former.second, may_exclude);
         });
}

void Annotator::store_histories() {
  change::store_histories(context_,
                          [this](const TableHistory& table) { return is_worth_keeping(table); });
}

}  // namespace walcat::change
