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

snapshot::Scope scope_of(const Route& route, const OutputSettings& output) {
  snapshot::Scope scope{route.plugin, route.publications, output.filter};
  if (output.format == Format::json)
    scope.settings = fmt::format(format::json_session_settings, true);
  if (output.format == Format::wal2json) {
    scope.wants = std::bind_front(&format::Wal2jsonOptions::wants_table,
                                  format::Wal2jsonOptions::parse(output.options));
  }
  return scope;
}

}  // namespace

std::optional<sink::Source> Founder::run(Preparation& preparation) {
  const pg::SlotState state = pg::read_slot_state(link_.connection, slot_);
  const bool left_over = is_left_over(state);
  if (!left_over && state.presence != pg::SlotState::Presence::absent) {
    preparation.before_creating(link_.connection, new_slot_);
    accept_existing_slot();
    return std::nullopt;
  }

  // All that can refuse the run comes before all that changes the server.
  pg::require_slot_name(slot_);
  sink::require_creatable(settings_);
  require_a_new_beginning();
  if (!new_slot_.temporary) require_free_slots(left_over ? 1 : 0);
  const Route route = preparation.for_new_slot(link_.connection, new_slot_);
  if (left_over) pg::drop_slot(link_.connection, slot_);

  snapshot::lift_timeouts(link_.connection);
  const std::string temporary = new_slot_.temporary ? slot_ : temporary_slot_name();
  for (int attempt = 1;; ++attempt) {
    try {
      return take_snapshot(temporary, route, state.on_standby);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::snapshot_disturbed || attempt == most_attempts) throw;
      log::info("{}; taking another", error.what());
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
  const auto recorded = delivery_.sink().checkpoint();
  // The last run may have died before it came to that.
  const bool enables_failover = recorded && recorded->snapshot == Snapshot::unconfirmed;
  SlotSettings probe = new_slot_;
  probe.failover = probe.failover && !enables_failover;
  pg::create_slot(link_.connection, connector_, slot_, probe);  // For its error, or its warning.
  if (!settings_.exactly_once) {
    log::warn("replication slot \"{}\" exists, so no snapshot is taken", slot_);
    return;
  }
  if (!recorded || recorded->snapshot == Snapshot::none || !recorded->place.position) {
    throw Error{ErrorKind::refused,
                fmt::format("replication slot \"{}\" exists, but {} has no snapshot of it", slot_,
                            settings_.destination()),
                "A snapshot can be taken only as its slot is created. Drop the slot, or leave out "
                "--snapshot."};
  }
  if (enables_failover) enable_failover();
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

void Founder::require_free_slots(int left_over) const {
  const auto free = link_.connection
                        .query(
                            "SELECT current_setting('max_replication_slots')::int - count(*) AS "
                            "free FROM pg_replication_slots",
                            "count the free slots")
                        .number<int>("free");
  if (free < 2 - left_over) {
    throw Error{ErrorKind::no_free_slot,
                fmt::format("a snapshot for \"{}\" needs two free replication slots for a moment, "
                            "and the server has {}",
                            slot_, free.value_or(0))};
  }
}

sink::Source Founder::take_snapshot(const std::string& temporary, const Route& route,
                                    bool on_standby) {
  const pg::NewSlot made =
      pg::create_slot(link_.connection, connector_, temporary,
                      {.plugin = route.plugin, .temporary = true, .exports_snapshot = true});
  pg::Connection connection = connector_.second("copy the tables");
  connection.use_server_encoding();
  snapshot::Reader reader{connection, connector_, made.snapshot, scope_of(route, settings_.output)};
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
