#include "walcat/report/advice.hpp"

#include <fmt/core.h>

namespace walcat::report {
namespace {

constexpr std::string_view managed_wal_level =
    "On a managed server, use its own setting: rds.logical_replication = 1 on RDS and Aurora, "
    "cloudsql.logical_decoding = on on Cloud SQL.";

Advice retry(std::string hint = {}) {
  return {.retry = Retry::with_same_sink, .hint = std::move(hint)};
}
Advice futile(std::string hint) { return {.retry = Retry::futile, .hint = std::move(hint)}; }
Advice give_up(std::string hint = {}) { return {.hint = std::move(hint)}; }
Advice broken(std::string hint) { return {.exit_status = exit_gap, .hint = std::move(hint)}; }

}  // namespace

Advice advise(const Error& error) {
  const std::string& subject = error.subject();
  switch (error.kind()) {
    using enum ErrorKind;
    case usage:
    case refused:
    case rejected:
      return give_up(error.hint());
    case rolled_back:
      return {.retry = Retry::with_new_sink, .hint = error.hint()};
    case interrupted:
    case undecodable:
    case reader_gone:
      return give_up();
    case sync:
      // The kernel may have dropped the pages, so a second fsync would succeed and mean nothing.
      return give_up("Nothing further was confirmed. Check the disk before you start again.");

    case disconnected:
    case protocol:
    case server:
    case cannot_reassemble:
    case jobs_failed:
    case write:
      return retry();
    case slot_exists:
      return retry("To accept a slot that is already there, add --if-not-exists.");
    case no_such_slot:
      return retry("--list-slots shows the slots that exist, and --create-slot makes one.");
    case no_password:
      return retry("No password was given. Put one in ~/.pgpass or PGPASSWORD.");
    case password_command:
      return retry(
          "Its output is never logged. Run it by hand, as this user, to see what it says.");
    case password_method:
      return futile(
          "If the server is openGauss, GaussDB or Vastbase, it has to use MD5: set "
          "password_encryption_type = 1, reload, and then set this role's password again.");
    case replication_port:
      return futile(
          "With enable_thread_pool, the server takes replication connections on the port above "
          "its usual one. Give that in --port.");
    case pooler:
      return futile(
          "A connection pooler such as PgBouncer answers here, and does not pass replication on. "
          "Connect directly to the server's own host and port.");
    case wal_level:
      return retry(
          fmt::format("Run ALTER SYSTEM SET wal_level = logical, then restart the server. {}",
                      managed_wal_level));
    case replication_off:
      return retry(fmt::format(
          "Set wal_level = logical and max_wal_senders = 10, then restart the server. {}",
          managed_wal_level));
    case no_replication_right:
      return retry(
          "Have a superuser run ALTER ROLE ... REPLICATION for this role. On RDS and Aurora, run "
          "GRANT rds_replication TO ... instead; other managed servers let their administrator's "
          "role run the first.");
    case no_free_walsender:
      return retry(
          "Stop a client listed in pg_stat_replication, or raise max_wal_senders and restart the "
          "server.");
    case no_free_slot:
      return retry(
          "Drop a slot that nobody reads (see pg_replication_slots), or raise "
          "max_replication_slots and restart the server.");
    case plugin_not_installed:
      return retry(fmt::format(
          "Install \"{}\" on the server, or use a built-in plugin: test_decoding or pgoutput.",
          subject));
    case plugin_not_allowed:
      return retry(fmt::format(
          "Install \"{}\" on the server if it is not, add it to output_plugin_libraries, and "
          "reload.",
          subject));
    case not_a_plugin:
      return futile(
          "That library is no output plugin. The built-in ones are pgoutput and test_decoding.");
    case slot_busy:
      return retry(fmt::format("The slot is held by {}. Stop that client first.", subject));
    case slot_in_other_database:
      return retry(
          fmt::format("The slot belongs to database \"{}\". Name that one in --dbname.", subject));
    case decoding_fails:
      return futile(error.hint());
    case publication_too_young:
      return give_up(
          "A publication has to be older than the changes that are read through it. The backlog is "
          "kept: read it through an older publication, or give all of it up with --startpos and "
          "the value of pg_current_wal_lsn().");
    case snapshot_disturbed:
      return give_up("Try again when the tables are not being altered.");

    case slot_invalidated:
      return broken(fmt::format(
          "The server invalidated the slot ({}), and its changes are gone. Drop it, create it "
          "again, and reload what you keep from the tables. With --snapshot and --exactly-once, do "
          "that in a new file, or in Kafka under a new transactional.id. With --to or "
          "--backfill, walcat copies the tables again into the same file or topics.",
          subject));
    case other_cluster:
      return broken(
          "Point the address at the first cluster again, or start anew to read this one from its "
          "own slot. If pg_upgrade made it, follow \"Upgrading the server\" in the manual "
          "(upgrading.md).");
    case slot_missing:
      return broken(
          "The changes since then are lost. Take a new snapshot into a new file, or in Kafka under "
          "a new transactional.id. Or add --backfill in place of --snapshot, to copy the tables "
          "again into the same output.");
    case server_crashes:
      return broken(error.hint());
    case gap_to_other_cluster:
      return broken(
          fmt::format("If pg_upgrade made this cluster, follow \"Upgrading the server\" in the "
                      "manual (upgrading.md): nothing is missing if the old one was drained after "
                      "its last write. To go on, add --accept-gap={}",
                      subject));
    case gap:
      return broken(
          fmt::format("With --to or --backfill, all tables are copied again after a gap. To go "
                      "on, although the output may then lack changes or hold some that the "
                      "server does not, add --accept-gap={}",
                      subject));
  }
  return give_up();
}

}  // namespace walcat::report
