#include "walcat/target/applier.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/log.hpp"
#include "walcat/catalog/fingerprint.hpp"
#include "walcat/target/follower.hpp"

namespace walcat::target {
namespace {

constexpr int most_repeats = 10;
/// Each table that needs its edits in order costs a further try, so after this many all get them.
constexpr std::size_t most_tables_in_order = 3;

/// The table may have been renamed between the steps.
bool concern_one_table(const Step& a, const Step& b) {
  return a.name == b.name || (a.table && b.table && a.table->oid == b.table->oid);
}

/// The first step of the table's that belongs with this one. A table is stale from there, so that
/// it does not keep a part of a transaction.
const Step* start_of_run(const Batch& batch, const Step& step) {
  const Step* start = &step;
  const auto earlier = std::span{batch.steps.data(), &step};
  for (const Step& other : earlier | std::views::reverse) {
    if (!concern_one_table(other, step)) continue;
    if (other.kind == Step::Kind::begin_copy || other.kind == Step::Kind::end_copy) break;
    start = &other;
  }
  return start;
}

/// For a deferred constraint, whose error comes at the batch's end. Null if there is none.
const Step* last_step_of(const Batch& batch, const Name& table, std::size_t end) {
  for (const Step& step : batch.steps | std::views::reverse) {
    if (step.name == table && step.boundaries < end && step.kind != Step::Kind::describe)
      return &step;
  }
  return nullptr;
}

Error error_for(const Batch& batch, const Refusal& refusal) {
  const auto [step, edit] = refusal.place;
  if (step == nullptr) {
    return {ErrorKind::rejected, fmt::format("could not write to the target: {}", refusal.what()),
            "--check with the same options tells what the target lacks."};
  }
  const bool has_row = edit != nullptr && edit->op != Edit::Op::truncate;
  const bool is_of_rows = refusal.kind == Refusal::Kind::row ||
                          refusal.kind == Refusal::Kind::duplicate ||
                          refusal.kind == Refusal::Kind::homeless;
  std::string subject = is_of_rows ? "a row of" : "a change to";
  if (has_row) subject = fmt::format("the row {} of", describe_key(batch, *step->table, *edit));
  std::string_view cure =
      "In the target, change or drop what stands in the way; walcat never uses CASCADE";
  if (is_of_rows)
    cure = "In the target, change or drop the constraint, column or row that stands in the way";
  if (is_of_rows && step->table && std::ranges::any_of(step->table->columns, &Column::mask))
    cure = "Choose masks whose values fit, or change what stands in their way in the target";
  if (refusal.kind == Refusal::Kind::right)
    cure = "Give the target's role that privilege, the table's ownership, or BYPASSRLS";
  return {ErrorKind::rejected,
          fmt::format("the target refuses {} table {}: {}", subject, quoted(step->name),
                      printable(refusal.what())),
          fmt::format("{}. Then run walcat again, and it goes on here. Or leave the table out with "
                      "--exclude-table.",
                      cure)};
}

}  // namespace

Applier::Outcome Applier::apply(const Batch& batch) {
  Care care{.end = batch.boundaries.size() + 1};
  Outcome outcome;
  while (care.end > 0) {
    std::optional<Refusal> refusal;
    try {
      outcome.stale.clear();
      if (try_batch(batch, care, outcome.stale)) break;
    } catch (const Refusal& thrown) {
      refusal = thrown;
    }
    database_.undo_batch();
    // A missing row may be why a later statement was refused, so that comes first.
    const std::vector<Place> misses = database_.take_misses();
    const auto tried = care.stale_from;
    for (const Place& miss : misses) {
      // The run can begin with another table that has had the name.
      const Step* const start = start_of_run(batch, *miss.step);
      care.stale_from.emplace(tried.contains(start) ? miss.step : start, "row_missing");
    }
    records_.undo();
    if (refusal && refusal->place.step == nullptr)
      refusal->place.step = last_step_of(batch, refusal->table, care.end);
    if (refusal && misses.empty()) learn(batch, *refusal, care);
  }
  records_.settle();
  outcome.failure = care.failure;
  if (care.end == 0) return outcome;

  cluster_ = batch.cluster;
  const auto passed =
      std::span{batch.boundaries}.first(std::min(care.end, batch.boundaries.size()));
  for (const Boundary& boundary : passed) add_changes(changes_, boundary.changes);
  if (!batch.commits() && !care.failure) return outcome;
  ResumePoint point = *passed.back().point;
  point.move_to(passed.back().mark.position);
  add_changes(changes_, changes_for(passed.back().mark.tail));
  try {
    database_.commit(point, std::exchange(changes_, {}));
    outcome.committed = passed.back().mark;
  } catch (const Refusal& refusal) {
    outcome.failure = error_for(batch, refusal);
  }
  return outcome;
}

bool Applier::try_batch(const Batch& batch, Care& care, StaleTables& stale) {
  const auto before_end = [&](const auto& items) {
    return std::span{items.begin(), std::ranges::partition_point(items, [&](const auto& item) {
                       return item.boundaries < care.end;
                     })};
  };
  database_.move_to({});
  database_.begin_batch();
  Follower follower{database_, source_, records_, batch, stale};
  if (!cluster_.empty() && cluster_ != batch.cluster) follower.forget_oids();
  const auto steps = before_end(batch.steps);
  // After a refusal, each step has to be free to make its table stale instead.
  if (care.refreshed.empty()) follower.add_columns_early(steps);
  follower.look_ahead(steps);
  const auto note_stale = [&](const Step& step, const std::string& reason) {
    follower.make_stale(step, reason);
    stale[step.name] = reason;
  };
  bool holds = true;
  for (const Step& step : steps) {
    if (const auto from = care.stale_from.find(&step); from != care.stale_from.end())
      note_stale(step, from->second);
    if (step.kind == Step::Kind::begin_copy) stale.erase(step.name);
    if (const Definition* table =
            care.refreshed.contains(step.name) ? definition_for(step) : nullptr) {
      database_.move_to({&step});
      database_.refresh(*table);
      if (care.with_default_partitions.contains(step.name))
        database_.add_default_partitions(step.name);
    }
    const bool in_order =
        care.in_order.size() > most_tables_in_order || care.in_order.contains(step.name);
    const std::string reason{follower.take(step, before_end(step.edits), in_order)};
    if (reason.empty()) continue;
    note_stale(step, reason);
    const Step* const start = start_of_run(batch, step);
    if (start != &step && care.stale_from.emplace(start, reason).second) holds = false;
  }
  if (!holds) return false;
  database_.move_to({});
  follower.finish();
  for (const auto& [name, old] : records_.changed()) database_.save(name, records_.find(name));
  return database_.end_batch(/*is_last=*/batch.commits() || care.failure);
}

const Definition* Applier::definition_for(const Step& step) const {
  const TableRecord* const record = records_.find(step.name);
  if (!step.table) return record != nullptr ? record->side.get() : nullptr;
  return record != nullptr || records_.find(step.table->oid) != nullptr ? step.table.get()
                                                                        : nullptr;
}

void Applier::learn(const Batch& batch, const Refusal& refusal, Care& care) {
  using enum Refusal::Kind;
  const auto [step, edit] = refusal.place;
  log::debug("trying a batch again: {}", printable(refusal.what()));
  if (refusal.kind == passing) {
    if (++care.repeats <= most_repeats) return;
    throw Error{ErrorKind::rolled_back,
                fmt::format("could not write to the target: {}", refusal.what())};
  }
  if (step == nullptr) throw error_for(batch, refusal);
  // Merged edits can break a unique index that the source's order does not, as in a swap.
  if (refusal.kind != duplicate && care.refreshed.insert(step->name).second) return;
  if (refusal.kind == homeless && care.with_default_partitions.insert(step->name).second) return;
  if (!step->edits.empty() && care.in_order.insert(step->name).second && edit == nullptr) return;
  if (has_unreviewed_ddl(batch, *step) &&
      (care.stale_from.emplace(start_of_run(batch, *step), "rows_refused").second ||
       care.stale_from.emplace(step, "rows_refused").second))
    return;
  care.failure = error_for(batch, refusal);
  care.end = edit != nullptr ? edit->boundaries : step->boundaries;
}

bool Applier::has_unreviewed_ddl(const Batch& batch, const Step& step) {
  const TableRecord* record = step.table ? records_.find(step.table->oid) : nullptr;
  if (record == nullptr) record = records_.find(step.name);
  const Definition* known = nullptr;
  if (record != nullptr) known = (record->side ? record->side : record->table).get();
  for (const Step& earlier : std::span{batch.steps.data(), &step}) {
    if (concern_one_table(earlier, step) && earlier.table && earlier.kind != Step::Kind::edits)
      known = earlier.table.get();
  }
  if (known == nullptr || step.kind == Step::Kind::begin_copy) return false;
  // The bounds may not suit the target's column, which a new copy does not mind.
  if (step.kind == Step::Kind::partitions_removed) return true;
  catalog::Catalog today;
  today.apply(source_.read_catalog());
  return catalog::stamp_of(known->oid, today) != known->stamp;
}

}  // namespace walcat::target
