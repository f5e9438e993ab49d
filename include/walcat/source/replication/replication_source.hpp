#pragma once

#include <functional>
#include <optional>
#include <string>

#include "walcat/pg/replication/copy_stream.hpp"
#include "walcat/source/replication/message_receiver.hpp"
#include "walcat/source/replication/pacer.hpp"
#include "walcat/source/source.hpp"

namespace walcat::source {

/// The messages of one START_REPLICATION.
class ReplicationSource final : public Source {
 public:
  /// The reasons to end the stream and connect again.
  struct Restarts {
    /// The earliest time for reconnecting in order to free libpq's buffer.
    Instant earliest = never;
    /// The earliest time for reconnecting in order to have open transactions streamed again.
    Instant for_streaming = never;
    /// Whether to reconnect for jobs. Asked only after the stream has been behind for a while.
    std::function<bool()> is_far_behind;
  };

  /// `reassembler` is null unless open transactions are streamed.
  ReplicationSource(pg::CopyStream& copy, std::string slot, StreamStart start,
                    MessageReceiver::Settings receiver, Restarts restarts,
                    plugin::Reassembler* reassembler)
      : copy_(copy),
        slot_(std::move(slot)),
        start_(std::move(start)),
        receiver_(std::move(receiver)),
        restarts_(std::move(restarts)),
        reassembler_(reassembler),
        pacer_(copy.is_unix_socket()) {}

  Start open() override { return start_; }
  std::optional<Event> next() override;
  void accept() override { receiver_.accept(); }
  Watch watch() const override;
  void confirm(const Status& status) override;
  std::string_view restart_reason() const override;
  void close(Instant deadline) override { copy_.end(deadline); }

 private:
  std::optional<Event> next_reassembled();
  Keepalive describe(const pg::Keepalive& keepalive);

  pg::CopyStream& copy_;
  std::string slot_;
  StreamStart start_;
  MessageReceiver receiver_;
  Restarts restarts_;
  plugin::Reassembler* reassembler_;
  /// The messages that the reassembler has given since the last heartbeat.
  std::uint64_t reassembled_ = 0;
  Instant next_heartbeat_ = at_once;
  Instant opened_ = Clock::now();
  /// `never` until the server has read the WAL that there was at the start.
  Instant stream_again_at_ = never;
  Pacer pacer_;
  /// `never` unless the pacer has asked for a pause.
  Instant pause_end_ = never;

  /// libpq keeps a buffer as big as the largest message until the connection is closed.
  bool had_large_message_ = false;
  bool is_caught_up_ = false;
  /// When the first message came after the stream had last caught up.
  Instant behind_since_ = Clock::now();
};

}  // namespace walcat::source
