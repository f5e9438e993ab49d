#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "walcat/pg/replication/copy_stream.hpp"
#include "walcat/plugin/boundaries.hpp"
#include "walcat/plugin/message_handler.hpp"
#include "walcat/source/replication/pacer.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source {

/// The messages of one START_REPLICATION.
class ReplicationSource final : public Source {
 public:
  /// Where the messages go.
  struct Receiver {
    plugin::Boundaries boundaries;
    /// If this is null, messages go to `out` as they are.
    plugin::MessageHandler* handler = nullptr;
    RecordWriter& out;

    /// Whether to search a message for the changes that it holds.
    bool counts_changes = false;
    /// From when on the stream may be restarted to give memory back.
    Instant earliest_restart = never;
  };

  ReplicationSource(pg::CopyStream& copy, std::string slot, StreamStart start, Receiver receiver)
      : copy_(copy),
        slot_(std::move(slot)),
        start_(std::move(start)),
        receiver_(std::move(receiver)),
        pacer_(copy.is_unix_socket()) {}

  Start open() override { return start_; }
  std::optional<Event> next() override;
  void accept() override;
  Watch watch() const override;
  void confirm(const Status& status) override;
  bool wants_restart() const override;
  void close(Instant deadline) override { copy_.end(deadline); }

 private:
  Message describe(const pg::XLogData& data);
  Keepalive describe(const pg::Keepalive& keepalive);

  pg::CopyStream& copy_;
  std::string slot_;
  StreamStart start_;
  Receiver receiver_;
  Pacer pacer_;
  /// `never` unless the pacer has asked for a pause.
  Instant pause_end_ = never;

  /// libpq keeps the room for the largest message until the connection is closed.
  bool had_large_message_ = false;
  bool is_caught_up_ = false;
  pg::XLogData last_;
  /// The part of the last message that the user has not asked for.
  plugin::CommitEndField omitted_;
};

}  // namespace walcat::source
