#include "walcat/source/snapshot/snapshot_source.hpp"

#include <utility>

#include "walcat/base/log.hpp"
#include "walcat/pg/catalog/catalog_query.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/pg/replication/stray_aborts.hpp"
#include "walcat/source/snapshot/reader.hpp"

namespace walcat::source::snapshot {
namespace {

constexpr int most_attempts = 5;
constexpr std::uint64_t rows_a_transaction = 1000;

}  // namespace

SnapshotSource::SnapshotSource(Settings settings, pg::Connector& connector,
                               pg::ReplicationConnection& replication)
    : settings_(std::move(settings)),
      connector_(connector),
      replication_(replication),
      found_(pg::look_up_slot(replication.connection, settings_.slot)),
      temporary_slot_(settings_.new_slot.temporary ? settings_.slot : pg::temporary_slot_name()) {}

bool SnapshotSource::is_left_over() const {
  const auto& stored = settings_.stored;
  return stored && stored->is_provisional() && stored->snapshot_start &&
         stored->snapshot_start == found_.confirmed &&
         stored->at.cluster == replication_.system.cluster;
}

void SnapshotSource::accept_existing_slot() {
  const auto& stored = settings_.stored;
  // The last run may have died before it enabled failover.
  const bool enables_failover = stored && stored->is_provisional();
  pg::SlotSettings probe = settings_.new_slot;
  probe.failover = probe.failover && !enables_failover;
  // The slot exists, so this call only raises the usual error or warning.
  pg::create_slot(replication_.connection, connector_, settings_.slot, probe);
  if (!settings_.exactly_once) {
    log::warn("replication slot \"{}\" exists, so no snapshot is taken", settings_.slot);
    return;
  }
  if (!stored || stored->snapshot == ResumePoint::Snapshot::none || !stored->position()) {
    throw Error{ErrorKind::refused,
                fmt::format("replication slot \"{}\" exists, but {} has no snapshot of it",
                            settings_.slot, settings_.destination),
                "A snapshot can be taken only as its slot is created. Drop the slot, or leave out "
                "--snapshot."};
  }
  if (enables_failover) enable_failover();
}

void SnapshotSource::require_possible(bool destination_has_content) const {
  const auto& stored = settings_.stored;
  if (stored && !stored->is_provisional()) {
    throw Error{ErrorKind::slot_missing,
                fmt::format("replication slot \"{}\" is gone, but {} holds its stream up to {}",
                            settings_.slot, settings_.destination, stored->position().text())};
  }
  if (stored) log::info("the last snapshot was interrupted; beginning again");
  if (destination_has_content && !settings_.exactly_once) {
    log::warn("beginning the snapshot again, after what {} holds", settings_.destination);
  }
  if (!settings_.new_slot.temporary) require_free_slots();
}

void SnapshotSource::require_free_slots() const {
  const auto free = replication_.connection
                        .query(
                            "SELECT current_setting('max_replication_slots')::int - count(*) AS "
                            "free FROM pg_replication_slots",
                            "count the free slots")
                        .number<int>("free");
  if (free < (is_left_over() ? 1 : 2)) {
    throw Error{ErrorKind::no_free_slot,
                fmt::format("a snapshot for \"{}\" needs two free replication slots for a moment, "
                            "and the server has {}",
                            settings_.slot, free.value_or(0))};
  }
}

void SnapshotSource::begin(const Scope& scope, change::Annotator& annotator,
                           catalog::Tracker& tracker, const Delivery& delivery) {
  delivery_ = delivery;
  if (is_left_over()) pg::drop_slot(replication_.connection, settings_.slot);
  replication_.connection.lift_time_limit();
  for (int attempt = 1;; ++attempt) {
    try {
      take_snapshot(scope);
      choose_tables(scope, annotator, tracker);
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::snapshot_disturbed || attempt == most_attempts) throw;
      log::info("{}; taking another", error.what());
      reader_.reset();
      connection_.reset();
      pg::drop_slot(replication_.connection, temporary_slot_);
    }
  }
}

void SnapshotSource::take_snapshot(const Scope& scope) {
  const pg::NewSlot made = pg::create_slot(
      replication_.connection, connector_, temporary_slot_,
      {.plugin = settings_.new_slot.plugin, .temporary = true, .exports_snapshot = true});
  position_ = made.position;
  is_protected_ = is_protected_ || made.is_still_protected;
  connection_ = std::make_unique<pg::Connection>(connector_.second("copy the tables"));
  connection_->use_server_encoding();
  take_up_snapshot(*connection_, connector_.ordinary_parameters(), made.snapshot, scope);
  // Run a command now that the snapshot is imported, to end the transaction that exports it.
  replication_.system = pg::identify_system(replication_.connection);
  if (is_protected_) pg::allow_stray_aborts(replication_.connection);
}

void SnapshotSource::choose_tables(const Scope& scope, change::Annotator& annotator,
                                   catalog::Tracker& tracker) {
  catalog::Answer answer =
      pg::CatalogQuery{{.types = true, .defaults = true, .publications = scope.publications}}.look(
          *connection_);
  answer.update.look.position = position_;
  time_ = answer.time;
  catalog::Catalog& catalog = tracker.catalog();
  catalog.clear();
  tracker.apply(std::move(answer));
  catalog.move_to({position_});

  const pg::Survey survey{catalog, scope.filter, connection_->server_encoding()};
  // Refuse, and do not just warn, because a snapshot cannot be taken again for the missing rows.
  if (const auto children = pg::find_unpublished_children(survey))
    throw Error{ErrorKind::refused, "cannot take a snapshot: " + children->message, children->hint};
  std::vector<Part> parts;
  for (const catalog::Relation* table : survey.tables()) {
    auto source = source_for(table->oid, catalog, scope);
    if (!source) continue;
    change::require_same_filters(*source->table, scope.filter, catalog);
    auto annotated = annotator.annotate_today(describe(*source, catalog, scope));
    parts.push_back({*std::move(source), std::move(annotated)});
  }
  reader_ = std::make_unique<Reader>(*connection_, plan(*connection_, std::move(parts)));
  require_same_parents(*connection_, survey);
  for (const auto& [oid, history] : catalog.histories()) {
    if (const std::string omission = omission_of(history.latest(), catalog, scope);
        !omission.empty())
      log::warn("the snapshot leaves out {}", omission);
  }
}

ResumePoint SnapshotSource::provisional_point() const {
  const pg::System& system = replication_.system;
  return {.at = {system.cluster, system.timeline, found_.on_standby},
          .plugin = settings_.new_slot.plugin,
          .snapshot = ResumePoint::Snapshot::provisional,
          .snapshot_start = settings_.atomic_commits ? position_ : Lsn{}};
}

Start SnapshotSource::open() {
  // After a failure of the sink, the snapshot goes on where it was.
  if (std::exchange(opened_, true)) return {};
  std::uint64_t rows = 0;
  for (const Part& part : reader_->parts()) rows += part.estimated_rows;
  return SnapshotStart{provisional_point(), rows};
}

std::optional<Event> SnapshotSource::next() {
  if (step_ == Step::row && !row_) {
    row_ = reader_->next();
    if (!row_ && !reader_->done()) return std::nullopt;
    if (!row_) step_ = Step::commit;
  }
  switch (step_) {
    case Step::row:
      return Rows{1};
    case Step::begin:
    case Step::split:
    case Step::commit:
      return Rows{0};
    case Step::await_delivery:
      return Await::delivered;
    case Step::mark:
      return Mark{position_};
    case Step::await_sync:
      return Await::durable;
    case Step::end:
      break;
  }
  return End{};
}

// Naming the slot and marking the rows cannot be one step, so the step that the next run can undo
// comes first. A file can give marked rows back, but an atomic commit cannot.
SnapshotSource::Step SnapshotSource::perform() {
  // A commit record can start at the slot's very position, and the rows must sort before it.
  const Lsn rows_lsn{position_.value() - 1};
  change::Listener& listener = *delivery_.listener;
  switch (step_) {
    case Step::begin:
      listener.begin({.commit_lsn = delivery_.has_commit_lsn ? rows_lsn : Lsn{},
                      .time = time_,
                      .is_snapshot = true,
                      .end_lsn = position_});
      return Step::row;
    case Step::row:
      if (row_) {
        row_->lsn = rows_lsn;
        listener.change(*row_);
        row_.reset();
      }
      return ++rows_ % rows_a_transaction == 0 && delivery_.splits ? Step::split : Step::row;
    case Step::split:
      listener.commit(position_);
      return Step::begin;
    case Step::commit:
      if (!replication_.connection.execute("IDENTIFY_SYSTEM").succeeded()) {
        throw Error{
            ErrorKind::disconnected,
            "the replication connection was lost: the snapshot is incomplete, and the next run "
            "begins it again"};
      }
      listener.commit(position_);
      return settings_.atomic_commits ? Step::await_delivery : Step::mark;
    case Step::await_delivery:
      name_slot();
      return Step::mark;
    case Step::mark:
      return Step::await_sync;
    case Step::await_sync:
      if (!settings_.atomic_commits) name_slot();
      break;
    case Step::end:
      break;
  }
  return Step::end;
}

void SnapshotSource::name_slot() {
  connection_->query("COMMIT", "end the snapshot");
  if (settings_.new_slot.temporary) return;
  pg::copy_slot(*connection_, temporary_slot_, settings_.slot);
  enable_failover();
  pg::drop_slot(replication_.connection, temporary_slot_);
}

void SnapshotSource::enable_failover() {
  if (settings_.new_slot.failover) pg::enable_failover(replication_.connection, settings_.slot);
}

}  // namespace walcat::source::snapshot
