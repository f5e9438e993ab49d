#include "walcat/change/annotator.hpp"

#include <algorithm>

#include "walcat/change/filter.hpp"

namespace walcat::change {
namespace {

constexpr Duration annotation_lifetime = std::chrono::seconds{1};

}  // namespace

bool Annotator::is_stale(const Table& table, const Annotation& annotation, Lsn lsn) const {
  // pgoutput describes a table again when it is attached or detached. Other plugins give no sign of
  // that.
  if ((table.oid != 0 && !annotation.guessed) || !annotation.position || lsn < annotation.position)
    return false;
  return annotation.time < std::max(last_ddl_, Clock::now() - annotation_lifetime);
}

const Annotation& Annotator::renew(Table& table) {
  const bool needs_ancestry = filter_.names_tables() || (finds_keys_ && table.full_identity);
  if (!table.annotation && needs_ancestry) catalog_.await_definition(table);
  const Instant now = Clock::now();
  const Ancestry ancestry = needs_ancestry ? catalog_.ancestry(table) : Ancestry{};
  if (table.annotation && !ancestry.exists) {
    // The table has been dropped since, so keep what we knew of it.
    table.annotation->time = now;
    table.annotation->position = ancestry.position;
    return *table.annotation;
  }

  const Lineage lineage{table.name, ancestry.ancestors, encoding_};
  Annotation annotation{.wanted = lineage.is_wanted(filter_),
                        .guessed = needs_ancestry && !ancestry.exists,
                        .time = now,
                        .position = ancestry.position};
  for (Column& column : table.columns) {
    const std::string name = encoding_.to_utf8(column.name);
    // A table that is gone may have been a partition of any other.
    const auto by_name = [&](const Pattern& pattern) {
      return pattern.parts().back().matches(name);
    };
    column.hidden = annotation.guessed ? std::ranges::any_of(filter_.excluded_columns, by_name)
                                       : lineage.hides(filter_, name);
    annotation.hides_columns = annotation.hides_columns || column.hidden;
  }
  annotation.has_key = annotation.wanted && finds_keys_ && mark_key(table, annotation);
  return table.annotation.emplace(annotation);
}

bool Annotator::mark_key(Table& table, Annotation& annotation) {
  // Under REPLICA IDENTITY FULL the identity is every column, which makes no useful key.
  const auto catalog = table.full_identity ? catalog_.columns(table.oid, /*with_defaults=*/false)
                                           : std::vector<ColumnFacts>{};
  annotation.key_is_deferrable = std::ranges::any_of(catalog, &ColumnFacts::key_is_deferrable);
  for (Column& column : table.columns) {
    const ColumnFacts* facts = facts_of(column, table, catalog);
    column.in_key =
        table.full_identity ? facts != nullptr && facts->in_primary_key : column.in_identity;
    if (column.in_key && column.hidden)
      return false;  // A key with a hidden column does not identify a row.
  }
  const auto size = std::ranges::count(table.columns, true, &Column::in_key);
  return size > 0 && size >= std::ranges::count(catalog, true, &ColumnFacts::in_primary_key);
}

}  // namespace walcat::change
