#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "walcat/base/settings.hpp"
#include "walcat/pg/connection.hpp"
#include "walcat/pg/publication_guard.hpp"

namespace walcat::pg {

/// The exchange of CopyData messages that START_REPLICATION begins. While it lasts, no
/// call but `end` waits.
class CopyStream {
 public:
  CopyStream(Connection& connection, const std::string& slot, Lsn start,
             const PluginOptions& options, bool requires_publications = false);

  /// The next message that has arrived, valid until the next call. Throws when the stream ends,
  /// with an error that has no message if the server ended it in good order, and when the
  /// connection's watchdog finds it lost.
  std::optional<std::string_view> receive();
  void send(std::span<const char> message);

  /// Fires when `receive` is worth calling.
  Watch watch() const;
  std::uint64_t bytes_received() const { return bytes_received_; }
  bool is_unix_socket() const;
  /// Releases from before August 2020 send no keepalive, not even to shut down, while one that
  /// asked for no reply is unanswered.
  bool awaits_answer_to_any_keepalive() const;

  /// Ends the exchange, discarding what still arrives. When it returns, the server has read all
  /// that was sent, and has released the slot unless the deadline came or time ran out first.
  /// Throws if the server has not answered by the deadline.
  void end(Instant deadline);

 private:
  /// The length of the next whole message in libpq's buffer; 0 if none, -1 at the end.
  int take_buffered();
  bool worth_reading(int fruitless_reads) const;
  void read_socket();
  void widen_reads();
  void flush();
  /// Whether the server's side of the copy has ended.
  bool discard_until(Instant deadline);

  Connection& connection_;
  std::string slot_;
  std::optional<PublicationGuard> guard_;
  std::uint64_t bytes_received_ = 0;
  Buffer message_;
  /// The bytes of the messages since the last read; nothing once we have reported none left.
  std::optional<std::size_t> from_last_read_;
  std::size_t widest_read_ = 0;
  bool unsent_ = false;
};

}  // namespace walcat::pg
