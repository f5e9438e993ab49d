#include "walcat/stream/founder.hpp"

#include <filesystem>

#include "walcat/base/log.hpp"
#include "walcat/format/json_value.hpp"
#include "walcat/pg/slot_actions.hpp"
#include "walcat/pg/slot_state.hpp"
#include "walcat/stream/snapshot_copy.hpp"

namespace walcat::stream {
namespace {

using Snapshot = sink::Source::Snapshot;

constexpr int most_attempts = 5;

/// The server would say so only after the copy.
void require_valid_name(const std::string& slot) {
  if (!slot.empty() && slot.size() <= 63 &&
      slot.find_first_not_of(slot_name_characters) == std::string::npos) {
    return;
  }
  throw Error{ErrorKind::refused, fmt::format("\"{}\" is no name for a replication slot", slot),
              "Give up to 63 lower-case letters, digits and underscores."};
}

snapshot::Scope scope_of(const Route& route, const OutputSettings& output) {
  snapshot::Scope scope{route.plugin, route.publications, output.filter};
  if (output.format == Format::wal2json) {
    scope.wants = std::bind_front(&format::Wal2jsonOptions::wants_table,
                                  format::Wal2jsonOptions::parse(output.options));
  }
  return scope;
}

}  // namespace

std::optional<sink::Source> Founder::run(const Route& route) {
  const pg::SlotState state = pg::read_slot_state(link_.connection, slot_);
  if (is_left_over(state)) {
    pg::drop_slot(link_.connection, slot_);
  } else if (state.presence != pg::SlotState::Presence::absent) {
    accept_existing_slot();
    return std::nullopt;
  }
  require_valid_name(slot_);
  require_a_new_beginning();

  pg::Connection connection = connector_.ordinary();
  connection.use_server_encoding();
  snapshot::lift_timeouts(connection);
  snapshot::lift_timeouts(link_.connection);
  if (settings_.output.format == Format::json)
    connection.query(format::json_session_settings, "set up the session");
  if (!new_slot_.temporary) require_free_slots(connection);

  const std::string temporary = new_slot_.temporary ? slot_ : temporary_slot_name();
  for (int attempt = 1;; ++attempt) {
    try {
      return take_snapshot(temporary, route, connection, state.on_standby);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::snapshot_disturbed || attempt == most_attempts) throw;
      log::info("{}; taking another", error.what());
      connection.query("ROLLBACK", "give up the snapshot");
      pg::drop_slot(link_.connection, temporary);
    }
  }
}

bool Founder::is_left_over(const pg::SlotState& slot) const {
  const auto recorded = delivery_.sink().checkpoint();
  return recorded && recorded->snapshot == Snapshot::unconfirmed && recorded->snapshot_start &&
         recorded->snapshot_start == slot.confirmed &&
         recorded->place.cluster == link_.system.cluster;
}

void Founder::name_slot(const std::string& temporary, pg::Connection& connection) {
  connection.query("COMMIT", "end the snapshot");
  if (new_slot_.temporary) return;
  pg::copy_slot(connection, temporary, slot_);
  enable_failover();
  pg::drop_slot(link_.connection, temporary);
}

void Founder::require_temporary_slot() {
  if (link_.connection.execute("IDENTIFY_SYSTEM").succeeded()) return;
  throw Error{ErrorKind::disconnected,
              "the replication connection was lost: the snapshot is incomplete, and the next run "
              "begins it again"};
}

void Founder::accept_existing_slot() {
  SlotSettings probe = new_slot_;
  probe.failover = false;
  pg::create_slot(link_.connection, connector_, slot_, probe);  // For its error, or its warning.
  if (!settings_.exactly_once) {
    log::warn("replication slot \"{}\" exists, so no snapshot is taken", slot_);
    return;
  }
  const auto recorded = delivery_.sink().checkpoint();
  if (!recorded || recorded->snapshot == Snapshot::none || !recorded->place.position) {
    throw Error{ErrorKind::refused,
                fmt::format("replication slot \"{}\" exists, but {} has no snapshot of it", slot_,
                            settings_.destination()),
                "A snapshot can be taken only as its slot is created. Drop the slot, or leave out "
                "--snapshot."};
  }
  if (recorded->snapshot == Snapshot::unconfirmed) enable_failover();  // The last run may not have.
}

void Founder::require_a_new_beginning() const {
  const auto recorded = delivery_.sink().checkpoint();
  if (recorded && recorded->snapshot != Snapshot::unconfirmed) {
    throw Error{ErrorKind::slot_missing,
                fmt::format("replication slot \"{}\" is gone, but {} holds its stream up to {}",
                            slot_, settings_.destination(), recorded->place.position.text())};
  }
  std::error_code unknown;
  const bool appends = !settings_.exactly_once &&
                       std::filesystem::file_size(settings_.file, unknown) > 0 && !unknown;
  if (recorded) log::info("the last snapshot was interrupted; beginning again");
  if (appends && !settings_.to_stdout()) {
    log::warn("beginning the snapshot again, after what {} holds", settings_.destination());
  }
}

void Founder::require_free_slots(pg::Connection& connection) const {
  const auto free = connection
                        .query(
                            "SELECT current_setting('max_replication_slots')::int - count(*) AS "
                            "free FROM pg_replication_slots",
                            "count the free slots")
                        .number<int>("free");
  if (free < 2) {
    throw Error{ErrorKind::no_free_slot,
                fmt::format("a snapshot for \"{}\" needs two free replication slots for a moment, "
                            "and the server has {}",
                            slot_, free.value_or(0))};
  }
}

sink::Source Founder::take_snapshot(const std::string& temporary, const Route& route,
                                    pg::Connection& connection, bool on_standby) {
  const pg::NewSlot made =
      pg::create_slot(link_.connection, connector_, temporary,
                      {.plugin = route.plugin, .temporary = true, .exports_snapshot = true});
  snapshot::Reader reader{connection, made.snapshot, scope_of(route, settings_.output)};
  link_.system =
      pg::identify_system(link_.connection);  // Any command ends the exporting transaction.

  sink::Source source{.place = {link_.system.cluster, link_.system.timeline, on_standby},
                      .plugin = route.plugin,
                      .snapshot = Snapshot::unconfirmed};
  const bool marks_are_final = settings_.has_final_marks();
  if (marks_are_final) source.snapshot_start = made.position;
  delivery_.sink().open(source);
  pg::ServerCatalog catalog{connector_};
  const OutputSettings& output = settings_.output;
  // Rows have to be formatted here even where the plugin formats the stream.
  const Route decoded{
      .way = Route::Way::decoded,
      .plugin = route.plugin,
      .indivisible = output.format == Format::wal2json &&
                     format::Wal2jsonOptions::parse(output.options).has_indivisible_transactions(),
      .labelled = route.labelled};
  Pipeline pipeline{
      decoded, settings_.output,          connection.server_version(), connection.server_encoding(),
      catalog, delivery_.relay().outlet()};
  SnapshotCopy copy{reader, pipeline.selector(), delivery_, settings_, connection.waiter()};
  copy.write_rows(decoded, made.position);
  require_temporary_slot();
  copy.write_end(made.position);
  // Of the two, the one that the next run can undo comes first.
  if (marks_are_final) name_slot(temporary, connection);
  copy.mark(made.position);
  if (!marks_are_final) name_slot(temporary, connection);
  source.place.position = made.position;
  return source;
}

void Founder::enable_failover() {
  if (new_slot_.failover) pg::enable_failover(link_.connection, slot_);
}

}  // namespace walcat::stream
