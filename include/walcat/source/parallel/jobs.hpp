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

/// A connection that decodes one range after another. The server keeps a range's output until it is
/// read. The constructor and `start` wait, and the other calls never do.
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
  /// Of this range, so far.
  std::uint64_t output_bytes() const { return output_bytes_; }
  /// libpq keeps the room for the largest message until the connection is closed.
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

/// Starts the ranges. It has a temporary copy of the slot, which it advances from cut to cut
/// without decoding, and which each job copies in turn. All of its calls wait for the server.
class Lead {
 public:
  /// Throws if the slot has other jobs, or is not where the settings say.
  Lead(const Settings& settings, Waiter& waiter);

  /// The server's process that holds the lead slot.
  int pid() const { return PQbackendPID(connection_.handle()); }

  /// Advances to the beginning of the next range, if that is still to do.
  void prepare();
  /// Has a job that is done, or a new one in place of null, begin the next range. Returns null once
  /// the rest is the walsender's.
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
