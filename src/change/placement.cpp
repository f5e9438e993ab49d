#include "walcat/change/placement.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "walcat/catalog/lookalikes.hpp"

namespace walcat::change {
namespace {

using catalog::History;

/// The table that certainly had this name at the time of the change; null if there is none.
const History* owner_of(const QualifiedName& name, Xid xid, const catalog::Catalog& catalog) {
  for (const History* history : catalog.histories(name)) {
    const auto version = catalog.version_at_stream(*history);
    // If a transaction creates a table and writes to that name, assume that it wrote to that table.
    if (version && version->name == name && catalog.has_past_name(*version) &&
        (catalog.is_past(version->created_by) || version->created_by == xid))
      return history;
  }
  return nullptr;
}

/// The tables that have this name at the next look, and those that may have been renamed from it.
std::vector<const History*> possible_owners(const Table& table,
                                            const std::set<std::string>& columns,
                                            const catalog::Catalog& catalog) {
  const bool is_name_known = !catalog.histories(table.name).empty();
  std::vector<const History*> found;
  for (const auto& [oid, history] : catalog.histories()) {
    const catalog::Relation& version = catalog.nearest_version(history);
    const bool may_be_renamed =
        !catalog.is_past(version.named_by) ||
        (!is_name_known && !catalog.version_at_stream(history)) ||
        (!catalog.is_past(version.schema_named_by) && version.name.name == table.name.name);
    if (version.name == table.name ||
        (may_be_renamed && !version.is_partitioned() && columns.size() <= version.columns.size() &&
         catalog::may_have_been_below(columns, table.has_all_columns, history, catalog)))
      found.push_back(&history);
  }
  return found;
}

}  // namespace

Placement::Placement(const Table& table, const std::shared_ptr<const catalog::Relation>& held,
                     Xid xid, bool is_complete, const catalog::Catalog& catalog)
    : columns{.has_all = table.has_all_columns}, lineage(table.name, catalog) {
  for (const Column& column : table.columns) {
    columns.names.emplace_back(column.name);
    columns.types.push_back(column.type_oid);
  }
  const std::set<std::string> names{columns.names.begin(), columns.names.end()};

  const History* const known =
      table.oid != 0 ? catalog.history(table.oid) : owner_of(table.name, xid, catalog);
  std::vector<const History*> histories;
  if (known != nullptr) {
    histories.push_back(known);
  } else if (table.oid == 0) {
    histories = possible_owners(table, names, catalog);
  }

  for (const History* history : histories) {
    Candidate& candidate =
        candidates.emplace_back(Candidate{history, catalog.version_at_stream(*history)});
    if (std::ranges::count(history->versions, held, &History::Version::table) > 0)
      candidate.version = held;
    if (candidate.version)
      candidate.columns = catalog::match_columns(columns, *candidate.version, catalog);
    lineage.add_table(*history, candidate.version ? *candidate.version : history->latest(),
                      /*is_sure=*/histories.size() == 1);
  }

  is_open = known == nullptr || !candidates.front().version || !is_complete;
  add_possible_parents(known, names, catalog);
}

void Placement::add_possible_parents(const History* known, const std::set<std::string>& names,
                                     const catalog::Catalog& catalog) {
  const catalog::Relation* const version = is_open ? nullptr : candidates.front().version.get();
  if (version != nullptr && version->parent != 0 && catalog.is_past(version->attached_by)) return;
  std::set<std::string> written;
  for (std::size_t index = 0; index < columns.names.size(); ++index) {
    const auto is_written = [&](const catalog::Column* column) {
      return !catalog.is_past(column->altered_by());
    };
    if (is_open || std::ranges::any_of(candidates.front().columns[index], is_written))
      written.emplace(columns.names[index]);
  }
  if (written.empty()) return;
  const bool is_written = version == nullptr || !catalog.is_past(version->written_by);
  for (const History* parent : catalog.parents()) {
    // A dropped partitioned table may have been given any columns before the drop, so it fits any
    // table, except a candidate that `is_open`.
    const bool fits_any = parent->latest().is_partitioned() &&
                          !catalog.version_at_stream(*parent) && (candidates.empty() || !is_open);
    if (parent != known && catalog::may_have_left(names, written, is_written, parent->latest()) &&
        (fits_any || catalog::may_have_been_below(names, columns.has_all, *parent, catalog)))
      lineage.add_possible_parent(*parent);
  }
}

}  // namespace walcat::change
