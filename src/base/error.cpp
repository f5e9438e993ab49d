#include "walcat/base/error.hpp"

#include <system_error>

#include <fmt/core.h>

namespace walcat {
namespace {

Advice retry(std::string hint = {}) { return {.retry = true, .hint = std::move(hint)}; }
Advice give_up(std::string hint = {}) { return {.hint = std::move(hint)}; }
Advice broken(std::string hint) { return {.exit_status = exit_gap, .hint = std::move(hint)}; }

}  // namespace

Error os_error(ErrorKind kind, int code, std::string_view action) {
  return {kind, fmt::format("{}: {}", action, std::generic_category().message(code))};
}

void require_known_format(std::string_view what, int version, int ours) {
  if (version <= ours) return;
  throw Error{ErrorKind::refused,
              fmt::format("{} has format version {}, which is newer than this walcat's {}", what,
                          version, ours),
              "Use the walcat that wrote it, or a later one."};
}

Advice advise(const Error& error) {
  const std::string& subject = error.subject();
  switch (error.kind()) {
    using enum ErrorKind;
    case usage:
      return give_up(fmt::format("Try \"{} --help\" for more information.", subject));
    case refused:
    case rejected:
    case rolled_back:  // No new connection helps, only a new sink.
      return give_up(subject);
    case interrupted:
    case reader_gone:
      return give_up();
    case sync:
      // The kernel may have dropped the pages, so a second fsync would succeed and mean nothing.
      return give_up("Nothing further was confirmed. Check the disk before you start again.");

    case disconnected:
    case protocol:
    case server:
    case slot_exists:
    case write:
      return retry();
    case no_password:
      return retry("No password was given. Put one in ~/.pgpass or PGPASSWORD.");
    case wal_level:
      return retry("Run ALTER SYSTEM SET wal_level = logical, then restart the server.");
    case replication_off:
      return retry("Set wal_level = logical and max_wal_senders = 10, then restart the server.");
    case no_replication_right:
      return retry("Have a superuser run ALTER ROLE ... REPLICATION for this role.");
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
    case slot_busy:
      return retry(fmt::format("The slot is held by {}. Stop that client first.", subject));
    case slot_in_other_database:
      return retry(
          fmt::format("The slot belongs to database \"{}\". Name that one in --dbname.", subject));
    case wal2json_too_large:
      return retry(
          "wal2json's format 1 cannot hold a transaction of more than 1 GB. Use -o "
          "format-version=2.");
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
          "again, and reload what you keep from the tables.",
          subject));
    case other_cluster:
      return broken(
          "Point the address at the first cluster again, or start anew to read this one from its "
          "own slot.");
    case slot_missing:
      return broken("The changes since then are lost. Take a new snapshot into a new destination.");
    case gap:
      return broken(
          fmt::format("To go on, although the output may then lack changes or hold some that the "
                      "server does not, add "
                      "--accept-gap={}",
                      subject));
  }
  return give_up();
}

}  // namespace walcat
