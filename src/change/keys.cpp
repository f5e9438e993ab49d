#include "walcat/change/keys.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <ranges>

#include <fmt/format.h>

namespace walcat::change {
namespace {

bool has_numbered(const Table& table, catalog::ColumnNumber number) {
  return std::ranges::count(table.columns, number, &Column::number) > 0;
}

/// Whether a sorted list has the column, under the stream's name for it or the catalog's.
bool is_among(const std::vector<std::string>& names, const Column& column) {
  return std::ranges::binary_search(names, column.name) ||
         (column.in_catalog != nullptr &&
          std::ranges::binary_search(names, column.in_catalog->name));
}

}  // namespace

void KeyFinder::note_partition(Oid root, const Table& partition, Lsn position) {
  for (auto& [oid, identities] : streamed_)
    std::erase_if(identities, [&](const auto& identity) { return identity.second <= position; });
  std::erase_if(streamed_, [](const auto& of_root) { return of_root.second.empty(); });

  Names names;
  for (const Column& column : partition.columns) {
    if (column.in_identity) names.push_back(column.name);
  }
  std::ranges::sort(names);
  auto& identities = streamed_[root];
  // Under REPLICA IDENTITY FULL the stream does not show a partition's key; only the catalog does.
  if (partition.full_identity) names.clear();
  const auto today = context_.catalog().table(partition.oid);
  if (!names.empty() || !today || today->parent == 0)
    identities[names] = context_.catalog().last_look().position;
}

bool KeyFinder::is_past(Xid writer, Knowledge knowledge) const {
  return knowledge == Knowledge::today ||
         (knowledge == Knowledge::at_stream && context_.catalog().is_past(writer));
}

void KeyFinder::report_doubt(const Table& table) const {
  context_.warnings.doubt(
      fmt::format("cannot tell which key table {} had when it was changed", quoted(table.name)),
      "such changes have no key");
}

// The server does not send generated columns, nor those that a column list leaves out.
bool KeyFinder::lacks_identity(const Table& table, Knowledge knowledge) const {
  if (!table.relation) return false;
  const catalog::Relation& relation = *table.relation;
  const auto is_unsent = [&](const catalog::Column& column) {
    return !has_numbered(table, column.number) &&
           (column.generated != '\0' || relation.has_column_list ||
            is_past(column.altered_by(), knowledge) != column.is_dropped);
  };
  const catalog::Key& identity = relation.identity_key;
  if (std::ranges::any_of(identity.columns,
                          [&](auto number) { return is_unsent(*relation.column(number)); }))
    return true;
  const bool is_as_described = std::ranges::all_of(table.columns, [&](const Column& column) {
    return column.in_identity == (std::ranges::count(identity.columns, column.number()) > 0);
  });
  // Dropping a column drops the indexes on it, and erases the sign that it was generated.
  const auto may_have_been_in_it = [&](const catalog::Column& column) {
    return is_unsent(column) && (!column.is_dropped || !is_as_described);
  };
  if (knowledge == Knowledge::none || (is_as_described && is_past(identity.made_by, knowledge)) ||
      std::ranges::none_of(relation.columns, may_have_been_in_it))
    return false;
  report_doubt(table);
  return true;
}

void KeyFinder::mark_primary_key(Table& table, Knowledge knowledge) const {
  if (table.default_identity && std::ranges::any_of(table.columns, &Column::in_identity)) {
    const bool is_whole = !lacks_identity(table, knowledge);
    for (Column& column : table.columns) column.in_primary_key = is_whole && column.in_identity;
    return;
  }
  const catalog::Key key = table.relation ? table.relation->primary_key : catalog::Key{};
  const bool is_sure = is_past(key.made_by, knowledge);
  if (!key.columns.empty() && !is_sure) report_doubt(table);
  // If the stream lacks a column of the key, the remaining columns do not identify a row.
  const bool holds =
      is_sure && !key.is_deferrable && !key.is_partial &&
      std::ranges::all_of(key.columns, std::bind_front(has_numbered, std::cref(table)));
  for (Column& column : table.columns)
    column.in_primary_key = holds && std::ranges::count(key.columns, column.number()) > 0;
}

bool KeyFinder::mark_vouched_key(Table& table, const Lineage& lineage) const {
  const auto key = std::ranges::find_if(
      vouched_, [&](const VouchedKey& one) { return lineage.selecting(one.table) != nullptr; });
  if (key == vouched_.end()) return false;
  for (Column& column : table.columns) {
    column.in_key = std::ranges::any_of(
        key->columns, [&](const Glob& name) { return name.matches(column.name); });
  }
  if (std::ranges::count(table.columns, true, &Column::in_key) == std::ssize(key->columns))
    return true;
  context_.warnings.doubt(
      fmt::format("the server does not send the columns of --key={} for table {}",
                  printable(key->text), quoted(table.name)),
      "the option is ignored for such changes");
  return false;
}

void KeyFinder::mark_key(Table& table, const Lineage& lineage, Knowledge knowledge, Lsn position) {
  const bool is_root =
      table.relation ? table.relation->is_partitioned() : streamed_.contains(table.oid);
  const Partitions partitions = is_root ? partitions_of(table, knowledge, position) : Partitions{};

  table.key_is_vouched = mark_vouched_key(table, lineage);
  if (!table.key_is_vouched) {
    // Under REPLICA IDENTITY FULL the identity is every column, which makes no useful key.
    const bool is_whole = !table.full_identity &&
                          std::ranges::any_of(table.columns, &Column::in_identity) &&
                          !lacks_identity(table, knowledge);
    for (Column& column : table.columns)
      column.in_key = table.full_identity ? column.in_primary_key : is_whole && column.in_identity;
  }
  const auto in_partitions_key = [&](const Column& column) {
    return is_among(partitions.key, column);
  };
  if (std::ranges::none_of(table.columns, &Column::in_key) &&
      std::ranges::count_if(table.columns, in_partitions_key) == std::ssize(partitions.key)) {
    for (Column& column : table.columns) column.in_key = in_partitions_key(column);
  }

  auto key = table.columns | std::views::filter(&Column::in_key);
  table.has_key = !key.empty() && std::ranges::none_of(key, &Column::hidden);
  // The old row follows the partition's replica identity, whatever the root's is.
  table.logs_whole_rows = is_root ? partitions.identities.empty() : table.full_identity;
  table.logs_key = std::ranges::all_of(key, [&](const Column& column) {
    return is_root
               ? std::ranges::all_of(partitions.identities,
                                     [&](const Names& names) { return is_among(names, column); })
               : column.in_identity;
  });
}

KeyFinder::Partitions KeyFinder::partitions_of(const Table& table, Knowledge knowledge,
                                               Lsn position) {
  if (knowledge == Knowledge::today) return in_catalog(*table.relation, knowledge);
  if (std::exchange(generation_, context_.catalog().generation()) !=
      context_.catalog().generation())
    known_.clear();
  if (knowledge == Knowledge::at_stream && !known_.contains(table.oid))
    known_[table.oid] = in_catalog(*table.relation, knowledge);

  Partitions partitions = knowledge == Knowledge::at_stream ? known_.at(table.oid) : Partitions{};
  for (const auto& [identity, until] : streamed_[table.oid]) {
    if (until <= position) continue;
    if (!identity.empty()) partitions.identities.insert(identity);
    if (identity != partitions.key) partitions.key.clear();
  }
  return partitions;
}

KeyFinder::Partitions KeyFinder::in_catalog(const catalog::Relation& root,
                                            Knowledge knowledge) const {
  Partitions found;
  std::set<Names> keys;
  Names dividing = root.names_of(root.partition_columns);
  for (const auto& table : context_.catalog().partitions_of(root.oid)) {
    std::ranges::copy(table->names_of(table->partition_columns), std::back_inserter(dividing));
    if (table->is_partitioned() || !table->is_publishable()) continue;
    const bool is_full = table->identity == 'f';
    const catalog::Key& key = is_full ? table->primary_key : table->identity_key;
    const bool holds = !key.is_deferrable && !key.is_partial && is_past(key.made_by, knowledge);
    const Names& names = *keys.insert(holds ? table->names_of(key.columns) : Names{}).first;
    if (!is_full && !names.empty()) found.identities.insert(names);
  }
  const auto is_in_key = [&](const std::string& name) {
    return std::ranges::binary_search(*keys.begin(), name);
  };
  if (keys.size() == 1 && std::ranges::all_of(dividing, is_in_key)) found.key = *keys.begin();
  return found;
}

}  // namespace walcat::change
