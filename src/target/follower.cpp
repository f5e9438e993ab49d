#include "walcat/target/follower.hpp"

#include <algorithm>
#include <set>

#include "walcat/catalog/proofs.hpp"

namespace walcat::target {
namespace {

/// The reason for a table that the target has lost, wholly or in part.
constexpr const char* lost_in_target = "target_changed";

/// The next description of the table then finds the property missing, and it is tried again.
void note_omission(const Omission& omission, TableRecord& record) {
  using enum Omission::Kind;
  if (omission.kind == parent) record.lacks_parent = true;
  if (omission.kind == owed) record.owed.push_back(omission.ddl);
  Definition table = *record.table;
  for (Column& column : table.columns) {
    if (omission.kind == primary_key) column.properties.primary_rank = 0;
    if (column.number != omission.column) continue;
    if (omission.kind == expression)
      column.properties.expression = Column::Properties::unknown_expression;
    if (omission.kind == not_null) column.properties.not_null = false;
    if (omission.kind == identity)
      column.properties.identity = Column::Properties::unknown_identity;
  }
  record.table = shared(std::move(table));
}

}  // namespace

void Follower::look_ahead(std::span<const Step> steps) {
  std::vector<Name> used;
  std::vector<const Definition*> copied;
  std::vector<const Definition*> first_seen;
  std::set<Name> names;
  std::set<Oid> oids;
  for (const Step& step : steps) {
    const bool is_new_name = names.insert(step.name).second;
    if (step.kind == Step::Kind::gone) used.push_back(step.name);
    if (!step.table) continue;
    const bool is_known = !oids.insert(step.table->oid).second || !is_new_name ||
                          records_.find(step.table->oid) != nullptr;
    if (step.kind == Step::Kind::begin_copy) {
      copied.push_back(step.table.get());
      if (!is_known) first_seen.push_back(step.table.get());
    }
    if (step.kind == Step::Kind::begin_copy || records_.find(step.name) != nullptr)
      used.push_back(step.name);
  }
  database_.look_ahead(used, copied);
  // Create these early, so that the target describes them all in one answer.
  for (const Step& step : first_seen.empty() ? std::span<const Step>{} : steps) {
    if (step.kind != Step::Kind::begin_copy ||
        std::ranges::count(first_seen, step.table.get()) == 0 ||
        records_.find(step.name) != nullptr || database_.exists(step.name))
      continue;
    database_.move_to({&step});
    create(*step.table);
  }
}

void Follower::add_columns_early(std::span<const Step> steps) {
  std::vector<const Definition*> changed;
  std::vector<std::pair<const Step*, Alteration>> additions;
  std::set<Name> names;
  std::set<Oid> oids;
  for (const Step& step : steps) {
    const bool is_new_name = names.insert(step.name).second;
    if (!step.table) continue;
    const bool is_first = oids.insert(step.table->oid).second && is_new_name;
    const TableRecord* const record = records_.find(step.name);
    if (step.kind == Step::Kind::begin_copy || record == nullptr || !record->is_live() ||
        record->side || record->table->shares_columns)
      continue;
    Alteration alteration = plan_alteration(*record->table, *step.table);
    if (!alteration.stale.empty()) continue;
    if (!alteration.empty() || alteration.altered != alteration.complete)
      changed.push_back(step.table.get());
    if (is_first && alteration.only_adds_columns())
      additions.emplace_back(&step, std::move(alteration));
  }
  if (changed.size() < 2) return;
  database_.look_ahead({}, changed);
  for (auto& [step, alteration] : additions) {
    if (!database_.exists(step->name)) continue;
    database_.move_to({step});
    database_.alter(alteration, /*replaces_rows=*/false);
    TableRecord record = *records_.find(step->name);
    record.table = shared(std::move(alteration.altered));
    records_.set(step->name, std::move(record));
  }
}

std::string_view Follower::take(const Step& step, std::span<const Edit> edits, bool in_order) {
  database_.move_to({&step});
  const TableRecord* const record = step.table ? locate(*step.table) : records_.find(step.name);
  const bool takes_changes = record != nullptr && (record->is_live() || record->side);
  if (record != nullptr && step.kind != Step::Kind::edits) families_.touch(*record->table);
  switch (step.kind) {
    case Step::Kind::edits:
      break;
    case Step::Kind::describe:
      described_.insert(step.name);
      if (takes_changes) return follow(*step.table, /*completes=*/true);
      return record != nullptr && record->state == State::stale ? std::string_view{record->reason}
                                                                : lost_in_target;
    case Step::Kind::begin_copy:
      begin_copy(step);
      return {};
    case Step::Kind::end_copy:
      if (takes_changes) end_copy(step.name);
      return {};
    case Step::Kind::stale:
      freeze(step.name, State::stale, step.reason);
      return {};
    case Step::Kind::gone:
      freeze(step.name, State::kept, step.reason);
      if (record != nullptr) families_.release(*record->table);
      return {};
    case Step::Kind::partitions_removed:
      return takes_changes ? remove_partitions(step) : "";
  }
  // The rows of a table whose copy has not begun come with that copy.
  if (!takes_changes) return {};
  const std::string_view why = follow(*step.table, /*completes=*/false);
  if (why.empty()) write(step, edits, in_order);
  return why;
}

void Follower::finish() {
  families_.attach_all();
  const auto restore = [&](const Name& name, const TableRecord* found) {
    if (found == nullptr || found->owed.empty()) return;
    TableRecord record = *found;
    for (const std::string& ddl : std::exchange(record.owed, {})) database_.restore(name, ddl);
    records_.set(name, std::move(record));
  };
  for (const Name& name : described_) restore(name, records_.find(name));
  // A foreign key may have been waiting for the table at its other end.
  if (has_ended_copy_) {
    for (const auto& [name, record] : records_.all()) restore(name, &record);
  }
  for (const Omission& omission : database_.take_omissions()) {
    const TableRecord* const found = records_.find(omission.table);
    if (found == nullptr) continue;
    TableRecord record = *found;
    note_omission(omission, record);
    records_.set(omission.table, std::move(record));
  }
  date_kept_tables();
}

void Follower::make_stale(const Step& step, std::string_view reason) {
  database_.move_to({&step});
  if (step.table) locate(*step.table);
  freeze(step.name, State::stale, reason);
}

void Follower::freeze(const Name& name, State state, std::string_view reason) {
  const TableRecord* const found = records_.find(name);
  if (found == nullptr) return;
  TableRecord record = *found;
  if (const auto side = std::exchange(record.side, nullptr)) database_.drop_side(*side);
  if (state == State::kept && record.state != state) {
    record.identity = database_.identity_of(name);
    record.kept_at = 0;
  }
  // A table stays kept until a copy of it begins, which checks that it is still the same table.
  if (record.state != State::kept) record.state = state;
  record.reason = reason;
  records_.set(name, std::move(record));
}

bool Follower::is_the_users(const TableRecord& record) {
  const Name& name = record.table->name;
  return record.state == State::kept && database_.exists(name) &&
         (record.identity != database_.identity_of(name) ||
          (record.kept_at != 0 && database_.has_rows_since(name, record.kept_at)));
}

void Follower::date_kept_tables() {
  std::uint64_t now = 0;
  for (const auto& [name, old] : records_.changed()) {
    const TableRecord* const found = records_.find(name);
    if (found == nullptr || found->state != State::kept || found->kept_at != 0) continue;
    if (now == 0) now = database_.moment();
    TableRecord record = *found;
    record.kept_at = now;
    records_.set(name, std::move(record));
  }
}

void Follower::forget_oids() {
  const auto names = records_.all() | std::views::keys;
  database_.look_ahead(std::vector<Name>{names.begin(), names.end()}, {});
  for (const auto& [name, known] : records_.all()) {
    freeze(name, State::kept, "gap");
    TableRecord record = known;
    Definition table = *record.table;
    for (Definition::Ancestor& ancestor : table.ancestors) ancestor.oid = 0;
    record.table = identified(std::move(table), 0, name);
    records_.set(name, std::move(record));
  }
}

const TableRecord* Follower::locate(const Definition& table) {
  const TableRecord* const known = records_.find(table.oid);
  if (known == nullptr || known->table->name == table.name) return records_.find(table.name);
  const Name old_name = known->table->name;
  const bool is_free = records_.find(table.name) == nullptr && !database_.exists(table.name);
  const bool renames = is_free && database_.exists(old_name) && !is_the_users(*known) &&
                       database_.can_rename(old_name, table.name);
  if (!renames) freeze(old_name, State::kept, catalog::reason::renamed);
  TableRecord record = *known;
  if (renames) {
    database_.rename(old_name, table.name);
    records_.set(old_name, std::nullopt);
    record.table = identified(*record.table, table.oid, table.name);
    records_.set(table.name, std::move(record));
  } else {
    record.table = identified(*record.table, 0, old_name);
    families_.release(*record.table);
    records_.set(old_name, std::move(record));
  }
  return records_.find(table.name);
}

std::string_view Follower::follow(const Definition& now, bool completes) {
  TableRecord record = *records_.find(now.name);
  bool has_changed = false;
  if (record.side) {
    Alteration of_side = plan_alteration(*record.side, now);
    if (!of_side.stale.empty()) return of_side.stale;
    if (of_side.changes_columns()) return catalog::reason::column_changed;
    has_changed = of_side.complete != *record.side;
    if (has_changed) record.side = shared(std::move(of_side.complete));
  }
  if (record.is_live()) {
    Alteration alteration = plan_alteration(*record.table, now);
    if (!alteration.stale.empty()) return alteration.stale;
    if (!database_.exists(now.name)) return lost_in_target;
    alter(alteration, record, /*replaces_rows=*/false);
    if (!alteration.stale.empty()) return alteration.stale;
    if (!completes) alteration.complete = alteration.altered;
    if (alteration.complete != *record.table) {
      complete(alteration, record);
      has_changed = true;
    }
  }
  const bool is_live = record.is_live();
  if (has_changed) records_.set(now.name, std::move(record));
  return !is_live || database_.has_columns(now) ? "" : lost_in_target;
}

void Follower::alter(Alteration& alteration, TableRecord& record, bool replaces_rows) {
  const Definition& table = alteration.altered;
  if (families_.follow(*record.table, table)) record.lacks_parent = true;
  if (!alteration.empty() || replaces_rows) {
    alteration.stale = {};
    for (const Column& column : alteration.added) {
      if (table.shares_columns && is_in_a_relative(table, column.name))
        alteration.added_for_relatives.insert(column.name);
    }
    database_.alter(alteration, replaces_rows);
    if (!replaces_rows && !alteration.stale.empty()) return;
    families_.share(alteration);
    std::ranges::copy(alteration.owed, std::back_inserter(record.owed));
    if (replaces_rows && !alteration.retyped.empty() && table.attached_by != 0)
      record.lacks_parent = true;
  }
  if (record.lacks_parent) families_.touch(table);
}

bool Follower::is_in_a_relative(const Definition& table, const std::string& column) const {
  const auto root_of = [](const Definition& one) {
    return one.ancestors.empty() ? 0 : one.ancestors.back().oid;
  };
  return std::ranges::any_of(records_.all(), [&](const auto& named) {
    const Definition& other = *named.second.table;
    return named.first != table.name && other.shares_columns && root_of(other) == root_of(table) &&
           other.column(column) != nullptr;
  });
}

void Follower::complete(const Alteration& alteration, TableRecord& record) {
  const Definition& table = alteration.complete;
  if (alteration.altered != table) database_.complete(alteration.altered, table);
  if (table.is_partitioned && (!record.partitions || record.table->stamp != table.stamp)) {
    // The source may have dropped a partition that the stream has yet to report as removed.
    auto partitions =
        std::make_shared<Partitions>(record.partitions ? *record.partitions : Partitions{});
    for (auto [oid, today] : source_.read_partitions(table.oid)) {
      if (table.has_masked_bounds) today = {.parent = today.parent};
      // If the bounds have changed, rows may have been written under either.
      Partition& known = partitions->try_emplace(oid, today).first->second;
      if (known != today) known.column = 0;
    }
    record.partitions = std::move(partitions);
  }
  record.table = shared(table);
}

void Follower::write(const Step& step, std::span<const Edit> edits, bool in_order) {
  const Definition& table = *step.table;
  const TableRecord& record = *records_.find(step.name);
  const auto is_read = [](const Edit& edit) { return edit.op == Edit::Op::read; };
  if (record.is_undisturbed && !std::ranges::all_of(edits, is_read)) {
    TableRecord disturbed = record;
    disturbed.is_undisturbed = false;
    records_.set(step.name, std::move(disturbed));
  }
  const auto write_to = [&](bool to_side, Coverage coverage) {
    const auto stands_alone = [&](const Edit& edit) {
      return in_order ||
             (coverage == Coverage::partial && moves_part_of_a_row(batch_, table, edit));
    };
    for (auto run = edits.begin(); run != edits.end();) {
      const auto end = std::max(std::find_if(run, edits.end(), stands_alone), std::next(run));
      database_.move_to({&step, in_order ? &*run : nullptr});
      database_.write(table, merge(batch_, table, {std::exchange(run, end), end}, coverage),
                      to_side);
    }
  };
  // A step has either copied rows or the stream's changes, because their definitions differ.
  if (record.state == State::copied && !is_read(edits.front()))
    write_to(/*to_side=*/false, Coverage::exact);
  if (record.side || record.state == State::copying) {
    write_to(record.side != nullptr,
             record.is_undisturbed && !in_order ? Coverage::exact : Coverage::partial);
  }
}

// Another partition may have taken rows within the same bounds since. If the source has none now,
// any such row has been deleted or changed again, and the stream's edit will then miss it.
std::string_view Follower::remove_partitions(const Step& step) {
  TableRecord record = *records_.find(step.name);
  // In a column of another type, the bounds would select other rows.
  Definition comparable = *record.table;
  std::erase_if(comparable.columns,
                [&](const Column& column) { return !database_.has_type(step.name, column); });
  const auto condition = record.partitions && !record.side
                             ? condition_for(step.partitions, *record.partitions, comparable)
                             : std::nullopt;
  if (!condition || source_.count_rows(*record.table, *condition) != 0)
    return catalog::reason::partition_removed;
  database_.delete_where(step.name, *condition);
  if (step.has_doubtful_bounds &&
      source_.count_rows(*record.table) != database_.count_rows(step.name))
    return catalog::reason::partition_removed;
  auto remaining = std::make_shared<Partitions>(*record.partitions);
  for (const Oid oid : step.partitions) remaining->erase(oid);
  record.partitions = std::move(remaining);
  records_.set(step.name, std::move(record));
  return {};
}

}  // namespace walcat::target
