#include "walcat/change/annotator.hpp"

#include <algorithm>
#include <cassert>
#include <set>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/change/structures.hpp"

namespace walcat::change {
namespace {

using Knowledge = KeyFinder::Knowledge;

constexpr std::string_view history_prefix = "table:";

/// A copy of the stream's description with a new serial, and without its links to the catalog.
Table as_described(Table table) {
  table.serial = new_serial();
  for (Column& column : table.columns) {
    column.in_catalog = nullptr;
    column.structure.reset();
    column.mask.reset();
  }
  return table;
}

/// If a transaction changes a table that another one created, the creator must have committed.
void note_creation(Oid table, Xid changer, catalog::Catalog& catalog) {
  const catalog::History* const history = catalog.history(table);
  if (history == nullptr || history->latest().may_be_created_in(changer)) return;
  if (const Xid creator = history->latest().created_by; !catalog.is_past(creator))
    catalog.note_commit(creator);
}

void link_to_catalog(Table& table, const Placement::Candidate* found) {
  table.relation = nullptr;
  if (found == nullptr) return;
  table.relation = found->version ? found->version : found->history->versions.back().table;
  for (Column& column : table.columns) {
    if (!found->version) {
      column.in_catalog = table.relation->column(column.name);
    } else if (const auto& matches = found->columns[column.index]; !matches.empty()) {
      column.in_catalog = matches.front();
    }
  }
}

}  // namespace

Annotator::Annotator(const FilterSettings& filter, const TableNeeds& needs, const Context& context)
    : filter_(filter),
      needs_(needs),
      context_(context),
      table_filter_(filter, context),
      keys_(filter.keys, context) {}

void Annotator::prepare() {
  poll();
  const bool keeps_keys = (needs_.keys || needs_.primary_keys) && context_.states.outlasts_run();
  if (filter_.names_anything() || keeps_keys || needs_.first_look)
    context_.tracker.require(catalog::Moment{});
  store_histories();
}

void Annotator::begin(Xid xid, Lsn commit) {
  moment_ = {commit, xid};
  ++round_;
}

void Annotator::commit() {
  context_.catalog().note_commit(moment_.xid);
  store_histories();
}

bool Annotator::needs_catalog(const Table& table) const {
  return uses_catalog() || ((needs_.structures || (needs_.type_names && table.oid != 0)) &&
                            std::ranges::any_of(table.columns, &Column::has_own_type));
}

const Table& Annotator::check(Described& described, Lsn lsn, const Table* partition) {
  catalog::Catalog& catalog = context_.catalog();
  moment_.lsn = std::max(moment_.lsn, lsn);
  if (described.generation == 0 ? needs_catalog(*described.table) : described.needs_each_look)
    context_.tracker.require(moment_);
  catalog.move_to(moment_);
  if (partition != nullptr) note_partition(*described.table, *partition);
  if (described.generation != catalog.generation() || context_.tracker.misses_ddl_of(moment_.xid))
    renew(described);
  described.generation = catalog.generation();
  described.round = round_;
  return *described.table;
}

void Annotator::note_partition(const Table& root, const Table& partition) {
  catalog::Catalog& catalog = context_.catalog();
  keys_.note_partition(root.oid, partition, moment_.lsn);
  const catalog::History* const above = catalog.history(root.oid);
  const catalog::History* const below = catalog.history(partition.oid);
  if (!filter_.names_anything() || above == nullptr || below == nullptr) return;
  const catalog::Ancestry today = catalog.ancestry(below->latest());
  if (std::ranges::count(today, root.oid, &catalog::Relation::oid) == 0)
    catalog.add_former_parent(partition.oid, *above, {});
  Lineage lineage{partition.name, catalog};
  lineage.add_table(*below, below->latest(), /*is_sure=*/true);
  require_same_filter(below->latest(), std::move(lineage), above->latest(), filter_, catalog);
}

void Annotator::renew(Described& described) {
  Table table = as_described(*described.table);
  if (needs_.type_names || (needs_.structures && needs_catalog(table))) {
    std::set<catalog::TypeKey> types;
    for (const Column& column : table.columns) {
      if (column.type_oid != 0) types.emplace(column.type_oid, column.type_modifier);
    }
    context_.tracker.require(types);
  }

  note_creation(table.oid, moment_.xid, context_.catalog());
  const bool is_complete = !context_.tracker.misses_ddl_of(moment_.xid);
  const Placement placement{table, described.version, moment_.xid, is_complete, context_.catalog()};
  const Placement::Candidate* const found = placement.only();
  link_to_catalog(table, found);

  table.is_wanted = !filter_.names_anything() || table_filter_.wants(table, placement.lineage);
  if (table.is_wanted && filter_.names_columns()) {
    table_filter_.guard_columns(table, placement.lineage,
                                table_filter_.column_names(table, placement), placement.is_open);
  }
  const bool is_known = found != nullptr && found->version && is_complete;
  table.has_column_numbers =
      is_known &&
      std::ranges::all_of(found->columns, [](const auto& matches) { return matches.size() == 1; });
  const bool has_composites =
      complete(table, placement.lineage, is_known ? Knowledge::at_stream : Knowledge::none);

  // pgoutput does not describe a table again when a parent is renamed or a type is altered, and
  // the other plugins never describe tables.
  const bool has_family =
      table.relation && (table.relation->parent != 0 || !table.relation->bases.empty() ||
                         table.relation->is_partitioned());
  described.needs_each_look =
      has_composites || !is_complete ||
      (needs_.definitions && std::ranges::any_of(table.columns, &Column::has_own_type)) ||
      (table.oid != 0 ? has_family && filter_.names_tables() : filter_.names_anything());
  if (is_known && table.oid != 0) described.version = found->version;
  if (is_complete && filter_.names_anything()) table_filter_.remember(table, placement);
  described.table = std::make_shared<Table>(std::move(table));
}

bool Annotator::complete(Table& table, const Lineage& lineage, Knowledge knowledge) {
  if (!table.is_wanted) return false;
  if (needs_.primary_keys || (needs_.keys && table.full_identity))
    keys_.mark_primary_key(table, knowledge);
  if (needs_.keys) keys_.mark_key(table, lineage, knowledge, moment_.lsn);
  require_distinct_keys(table);
  return needs_.structures && add_structures(table, knowledge == Knowledge::today, context_);
}

std::shared_ptr<const Table> Annotator::annotate_today(Table table) {
  assert(table.relation);
  const Lineage lineage{*table.relation, context_.catalog()};
  table.is_wanted = !filter_.names_anything() || table_filter_.wants(table, lineage);
  if (table.is_wanted && filter_.names_columns()) {
    ColumnNames names;
    for (const Column& column : table.columns)
      names.likely.push_back(lineage.names_of(*column.in_catalog));
    table_filter_.guard_columns(table, lineage, names, /*is_open=*/false);
  }
  table.has_column_numbers = true;
  complete(table, lineage, Knowledge::today);
  return std::make_shared<Table>(std::move(table));
}

DroppedTables Annotator::find_dropped(std::span<const Oid> tables) {
  poll();
  context_.tracker.require(moment_);
  const catalog::Catalog& catalog = context_.catalog();
  DroppedTables dropped{.position = catalog.last_look().position};
  if (!catalog.last_look().follows(moment_)) return dropped;
  std::ranges::copy_if(tables, std::back_inserter(dropped.tables),
                       [&](Oid oid) { return !catalog.table(oid); });
  return dropped;
}

void Annotator::store_histories() {
  catalog::Catalog& catalog = context_.catalog();
  const std::set<Oid> changed = catalog.take_changed();
  if (changed.empty() || !context_.states.outlasts_run()) return;
  for (const Oid oid : changed) {
    const std::string name = fmt::format("{}{}", history_prefix, oid);
    const catalog::History* const history = catalog.history(oid);
    // Keep a history that an earlier run stored, because the next run may use that run's patterns.
    const bool is_stored = context_.states.states().contains(name);
    const bool is_kept =
        history != nullptr &&
        (is_stored || table_filter_.needs_history(*history) ||
         ((needs_.keys || needs_.primary_keys) && history->latest().identity == 'f'));
    if (is_kept || is_stored) context_.states.set_state(name, is_kept ? encode(*history) : "");
  }
}

void restore_histories(const SourceStates& states, catalog::Catalog& catalog) {
  for (const auto& [name, state] : states) {
    if (!name.starts_with(history_prefix)) continue;
    auto history = catalog::decode_history(
        parse_number<Oid>(name.substr(history_prefix.size())).value_or(0), state);
    if (!history)
      throw Error{ErrorKind::refused,
                  fmt::format("the stored state \"{}\" is damaged", printable(name))};
    catalog.restore(*std::move(history));
  }
}

void remove_histories(StateStore& store) {
  for (const auto& [name, state] : SourceStates{store.states()}) {
    if (name.starts_with(history_prefix)) store.set_state(name, "");
  }
}

}  // namespace walcat::change
