#include "walcat/catalog/publication.hpp"

#include <algorithm>
#include <ranges>

namespace walcat::catalog {
namespace {

const Publication::Entry& no_entry() {
  static const Publication::Entry none;
  return none;
}

}  // namespace

const Relation* Publication::published_as(std::span<const Relation* const> ancestry) const {
  if (!ancestry.front()->is_publishable()) return nullptr;
  for (const Relation* table : std::views::reverse(ancestry)) {
    if (excepted.contains(table->oid)) break;
    if (all_tables || tables.contains(table->oid) || schemas.contains(table->schema))
      return via_root ? table : ancestry.front();
  }
  return nullptr;
}

bool Publication::sends(const Relation& table, const Column& column) const {
  const std::vector<ColumnNumber>& list = restriction_of(table).column_list;
  if (!list.empty()) return std::ranges::count(list, column.number) > 0;
  return column.generated == '\0' || (column.generated == 's' && stored_generated);
}

const Publication::Entry& Publication::declared_for(const Relation& table) const {
  const auto found = tables.find(table.oid);
  return found != tables.end() ? found->second : no_entry();
}

const Publication::Entry& Publication::restriction_of(const Relation& table) const {
  return schemas.contains(table.schema) ? no_entry() : declared_for(table);
}

bool EntryLedger::advance(std::uint64_t now_deleted, const std::vector<Oid>& now_entries) {
  const auto kept = static_cast<std::uint64_t>(std::ranges::upper_bound(now_entries, last_entry) -
                                               now_entries.begin());
  const std::uint64_t explained = owed + entries - std::min(entries, kept);
  const std::uint64_t counted = now_deleted - std::min(now_deleted, deleted);
  *this = {now_deleted, now_entries.size(), now_entries.empty() ? 0 : now_entries.back(),
           now_deleted < deleted ? 0 : explained - std::min(explained, counted)};
  return counted > explained;
}

std::vector<const Publication*> senders_of(std::span<const Relation* const> ancestry,
                                           const Publications& publications) {
  const Relation* const table = ancestry.front();
  std::vector<const Publication*> senders;
  for (const Publication& publication : publications) {
    const Relation* const named = publication.published_as(ancestry);
    // Changes come under the name of the highest table that any publication has.
    if (named != nullptr && named != table) return {};
    if (named != nullptr && (publication.via_root || !table->is_partitioned()))
      senders.push_back(&publication);
  }
  return senders;
}

}  // namespace walcat::catalog
