#include "walcat/source/backfill/whole_reader.hpp"

#include <fmt/format.h>

#include "walcat/pg/client/connector.hpp"
#include "walcat/pg/replication/commands.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/pg/replication/stray_aborts.hpp"
#include "walcat/pg/replication/system.hpp"

namespace walcat::source::backfill {
namespace {

pg::Result create_exporting_slot(pg::Connection& replication) {
  pg::set_up_session(replication);
  pg::protect_creation(replication);
  replication.lift_time_limit();  // Creating a slot waits for all open transactions.
  try {
    return replication.query(
        pg::create_slot_command(
            pg::temporary_slot_name(),
            {.plugin = plugin::name_for_publications, .temporary = true, .exports_snapshot = true},
            replication.server_version()),
        "create a temporary slot");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::interrupted) throw;
    // Cancel, because the server would notice a closed connection only after that wait.
    replication.cancel(std::chrono::seconds{1});
    throw;
  }
}

Lsn take_snapshot(pg::QueryWorker& worker, const snapshot::Scope& scope,
                  const WholeReader::Request& request) {
  pg::Parameters parameters = worker.parameters();
  if (request.uses_slot) parameters.keywords.emplace_back("replication", "database");
  // Closing this connection drops the temporary slot, once the snapshot has been imported.
  pg::Connection second = pg::open_helper_connection(
      parameters, worker.waiter(),
      request.uses_slot ? pg::Connection::Kind::logical : pg::Connection::Kind::ordinary);
  const pg::Result slot = request.uses_slot ? create_exporting_slot(second) : pg::Result{};
  snapshot::take_up_snapshot(worker.connection(), worker.parameters(), slot.value("snapshot_name"),
                             scope);
  return request.uses_slot ? slot.lsn("consistent_point")
                           : BoundReader{}.read(second, request.passed).position;
}

}  // namespace

WholeReader::Start WholeReader::begin(pg::QueryWorker& worker, const snapshot::Scope& scope,
                                      const Request& request) {
  using enum Chunk::Status;
  const snapshot::Part& part = request.plan->part;
  try {
    pg::Connection& connection = worker.connection();
    if (std::string cause = request.awaited.wait(connection); !cause.empty())
      return {delayed, std::move(cause)};
    const Lsn position = take_snapshot(worker, scope, request);
    reader_ = std::make_unique<snapshot::Reader>(connection, std::vector{part});
    const pg::Result check = connection.query(
        fmt::format("SELECT {} AS holds",
                    is_unchanged(part.source, /*has_partitions=*/true, connection)),
        "check the table");
    return {.status = check.is_true("holds") ? Chunk::Status::read : outdated,
            .position = position};
  } catch (const Error& error) {
    return {error.kind() == ErrorKind::snapshot_disturbed ? outdated : failed, error.what()};
  }
}

WholeReader::Block WholeReader::read(pg::QueryWorker& worker, std::uint64_t most_rows) {
  Block block;
  while (!reader_->done() && block.lines.size() < batch_size && block.rows < most_rows) {
    if (const auto line = reader_->next_line()) {
      block.lines += *line;
      ++block.rows;
    } else if (!reader_->done()) {
      worker.waiter().await(reader_->watch());
    }
  }
  block.is_last = reader_->done();
  return block;
}

void WholeReader::end(pg::QueryWorker& worker) {
  reader_.reset();
  worker.disconnect();
}

}  // namespace walcat::source::backfill
