#pragma once

#include <cstdint>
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

}  // namespace walcat::source::parallel
