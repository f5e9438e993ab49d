#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/client/copy_reader.hpp"
#include "walcat/pg/replication/publication_guard.hpp"
#include "walcat/source/parallel/range_planner.hpp"
#include "walcat/source/parallel/server.hpp"

namespace walcat::source::parallel {

/// A connection that decodes one range of WAL after another. The server keeps a range's output
/// until it is read. Only the constructor and `start` wait for the server.
class Job {
 public:
  struct Row {
    Lsn lsn;
    std::string_view bytes;
  };

  Job(const Settings& settings, std::string slot, Waiter& waiter);

  /// The lead slot must be at the beginning of the range, and may move on after this call.
  void start(const Range& range);

  /// The next message that has arrived, valid until the next call. Throws `jobs_failed`.
  std::optional<Row> receive();
  bool is_done() const { return copy_.is_done(); }
  int socket() const { return connection_.socket(); }

  const Range& range() const { return range_; }
  Instant start_time() const { return start_time_; }
  /// The bytes received so far for the current range.
  std::uint64_t output_bytes() const { return output_bytes_; }
  /// libpq keeps a buffer as big as the largest message until the connection is closed.
  bool had_large_message() const { return had_large_message_; }

 private:
  std::optional<Row> parse(std::string_view data);
  [[noreturn]] void fail(std::string_view cause) const;

  const Settings& settings_;
  std::string slot_;
  pg::Connection connection_;
  std::optional<pg::PublicationGuard> guard_;
  Range range_;
  Instant start_time_;
  pg::CopyReader copy_{connection_};
  bool expects_header_ = false;
  std::uint64_t output_bytes_ = 0;
  bool had_large_message_ = false;
};

/// Starts the jobs' ranges. It holds a temporary copy of the slot, the "lead slot", and advances
/// that to the beginning of each range, where a job copies it. Its calls wait for the server.
class Lead {
 public:
  /// Throws if another walcat runs jobs on the slot, or the slot is not at `settings.confirmed`.
  Lead(const Settings& settings, Waiter& waiter);

  /// The server's process that holds the lead slot.
  int pid() const { return PQbackendPID(connection_.handle()); }

  /// Advances the lead slot to the beginning of the next range, unless it is there already.
  void prepare();
  /// Starts the next range on `job`, which must be done, or on a new job if `job` is null. Returns
  /// null once the rest of the backlog is left to the walsender.
  std::unique_ptr<Job> start(std::unique_ptr<Job> job);

 private:
  void advance();

  const Settings& settings_;
  pg::Connection connection_;
  RangePlanner planner_;
  /// From the lead slot to the end of what can be decoded.
  Range backlog_;
  Lsn next_begin_;
  std::size_t jobs_opened_ = 0;
  bool has_ended_ = false;
};

}  // namespace walcat::source::parallel
