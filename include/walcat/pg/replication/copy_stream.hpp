#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/replication/frames.hpp"
#include "walcat/pg/replication/publication_guard.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::pg {

/// The exchange of CopyData messages that START_REPLICATION begins. While it lasts, no
/// call but `await_frame` and `end` waits.
class CopyStream {
 public:
  CopyStream(Connection& connection, const std::string& slot, Lsn start,
             const plugin::Options& options, bool requires_publications = false);

  /// The next message that has arrived, valid until the next call. Throws when the stream ends, or
  /// the watchdog finds the connection lost. After an orderly end, the error has an empty message.
  std::optional<std::string_view> receive();
  /// For a reader that confirms nothing. It waits for the next frame, and answers keepalives.
  Frame await_frame();

  void send(std::span<const char> message);

  /// Fires when `receive` is worth calling.
  Watch watch() const;
  std::uint64_t bytes_received() const { return bytes_received_; }
  Dialect dialect() const { return connection_.dialect(); }
  bool is_unix_socket() const;
  /// Servers from before August 2020 wait for an answer even to a keepalive that asked for none.
  /// Until then they send no other keepalive, not even to shut down.
  bool awaits_answer_to_any_keepalive() const;

  /// Ends the exchange, discarding what still arrives. On return, the server has read all that was
  /// sent. It has also released the slot, unless the deadline or a stop signal cut that wait short.
  /// Throws if the server has not answered by the deadline.
  void end(Instant deadline);

 private:
  /// The length of the next whole message in libpq's buffer; 0 if none, -1 at the end.
  int take_buffered();
  bool worth_reading(int fruitless_reads) const;
  void read_socket();
  void widen_reads();
  void flush();
  /// Returns when the server has ended its side of the copy.
  void await_end(Instant deadline);
  /// Discards messages until the deadline. Returns true as soon as the server ends the copy.
  bool discard_until(Instant deadline);

  Connection& connection_;
  std::string slot_;
  bool is_encrypted_;
  std::optional<PublicationGuard> guard_;
  std::uint64_t bytes_received_ = 0;
  Buffer message_;
  /// The size of the messages that the last read brought. Unset once `receive` has returned
  /// nothing.
  std::optional<std::size_t> from_last_read_;
  std::size_t widest_read_ = 0;
  bool unsent_ = false;
};

}  // namespace walcat::pg
