// How a Follower takes a table on, and begins and ends its copies.
#include <fmt/format.h>

#include "walcat/catalog/proofs.hpp"
#include "walcat/target/follower.hpp"

namespace walcat::target {

void Follower::create(const Definition& table) {
  database_.create(table);
  records_.set(table.name, TableRecord{.table = shared(plan_creation(table).altered),
                                       .lacks_parent = !table.ancestors.empty()});
}

// The source may have detached the table from a root that the feed writes. Its rows in the target
// are then the root's, and some may have come later, for another partition within the same bounds.
bool Follower::take_from_root(const Definition& table) {
  const Name root = database_.root_of(table.name);
  const TableRecord* const record = root != table.name ? records_.find(root) : nullptr;
  if (record == nullptr || table.is_below(root) || is_the_users(*record) ||
      !database_.detach(table.name) || !database_.has_rows_outside(table.name, {}))
    return false;
  if (record->state != State::kept) {
    freeze(root, State::stale, catalog::reason::partition_removed);
    stale_[root] = catalog::reason::partition_removed;
  }
  return true;
}

void Follower::adopt(const Definition& table) {
  const std::vector<Name> members =
      families_.is_ancestor(table.name) ? families_.below(table.name) : std::vector<Name>{};
  if (!members.empty() && !table.is_partitioned && !database_.has_rows_outside(table.name, {})) {
    // A plain table has taken the name. The parent may have the user's views and grants, so it
    // stays.
    database_.detach(table.name);
    database_.rename(table.name,
                     {table.name.schema, fmt::format("walcat_replaced_by_{}", table.oid)});
    create(table);
    return;
  }
  if (!members.empty() && !database_.has_rows_outside(table.name, members)) {
    // It has only been the parent of the feed's partitions, so it has their columns and rows.
    Definition parent{.name = table.name,
                      .columns = records_.find(members.front())->table->columns};
    for (Column& column : parent.columns)
      column.properties = {.not_null = column.properties.not_null};
    records_.set(table.name, TableRecord{.state = State::kept, .table = shared(std::move(parent))});
    return;
  }
  const bool has_rows = take_from_root(table) || database_.adopt(table);
  records_.set(table.name, TableRecord{.state = has_rows ? State::stale : State::copying,
                                       .reason = has_rows ? "replaced" : "",
                                       .table = shared(plan_creation(table).complete)});
}

void Follower::begin_copy(const Step& step) {
  const Definition& table = *step.table;
  const TableRecord* known = records_.find(step.name);
  if (known != nullptr && is_the_users(*known)) known = nullptr;
  if (known != nullptr && known->side) database_.drop_side(*known->side);
  if (!database_.exists(step.name)) {
    create(table);
  } else if (known == nullptr) {
    adopt(table);
  }
  TableRecord record = *records_.find(step.name);
  record.is_undisturbed = true;
  record.side = nullptr;
  if (record.state == State::copying) {
    Alteration alteration = plan_alteration(*record.table, table);
    // Nobody relies on a first copy yet, so it goes straight into the table.
    if (known != nullptr) database_.delete_where(step.name, "true");
    alter(alteration, record, /*replaces_rows=*/true);
    record.partitions = nullptr;
    complete(alteration, record);
  } else {
    // The table stays up to date meanwhile, unless the new copy is there to mend it.
    const bool is_sound = step.reason == "reload" || step.reason == "new";
    if (record.state != State::stale && (record.state == State::kept || !is_sound)) {
      record.state = State::stale;
      record.reason = step.reason;
    }
    // If the former owner of the name turns up under another, it must not take this table along.
    if (record.table->oid != table.oid) {
      record.state = State::stale;
      record.reason = step.reason;
      record.table = identified(*record.table, 0, step.name);
    }
    record.side = shared(plan_creation(table).complete);
    database_.create_side(table);
  }
  records_.set(step.name, std::move(record));
}

void Follower::end_copy(const Name& name) {
  TableRecord record = *records_.find(name);
  if (const auto side = std::exchange(record.side, nullptr)) {
    if (!database_.exists(name)) {
      create(*side);
      record = *records_.find(name);
    }
    Alteration alteration = plan_alteration(*record.table, *side);
    alter(alteration, record, /*replaces_rows=*/true);
    database_.take_side(*side, record.table->stamp != side->stamp);
    record.partitions = nullptr;
    complete(alteration, record);
  }
  has_ended_copy_ = true;
  record.state = State::copied;
  record.reason.clear();
  record.is_undisturbed = false;
  records_.set(name, std::move(record));
}

}  // namespace walcat::target
