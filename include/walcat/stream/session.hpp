#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/pg/copy_stream.hpp"
#include "walcat/pg/server_catalog.hpp"
#include "walcat/stream/delivery.hpp"
#include "walcat/stream/pacer.hpp"

namespace walcat::stream {

/// The receive loop of one connection.
class Session {
 public:
  enum class Ending : std::uint8_t { finished, stalled };

  Session(pg::CopyStream& copy, Delivery& delivery, pg::ServerCatalog& catalog,
          const std::string& slot, const StreamSettings& settings, Waiter& waiter);

  /// Streams until its end, a stop signal or a stall, and confirms what is durable then. Throws
  /// if the connection or the sink fails.
  Ending run();

 private:
  Ending stream();
  bool has_all_it_wants() const;
  void receive();
  void take(std::string_view message);
  /// Returns the sink's state, after any sync and status that were due.
  const sink::State& tend();
  /// Whether the wait for the last sync is over.
  bool wound_down(const sink::State& state);
  /// Until when a stop signal may yet turn out to have ended the reader; long ago if it cannot.
  Instant reader_in_doubt_until() const;
  bool listening() const;
  Instant enquiry_time() const;
  Instant stall_time() const;
  void wait();
  void send_status(bool quietly);
  void part(Instant deadline, bool confirm = true);

  pg::CopyStream& copy_;
  Delivery& delivery_;
  pg::ServerCatalog& catalog_;
  const std::string& slot_;
  const StreamSettings& settings_;
  Waiter& waiter_;
  Pacer pacer_;

  /// When to read next without being told by the socket; `never` if all has been read.
  Instant read_at_;
  Instant last_news_ = Clock::now();
  bool winding_down_ = false;
  Instant reader_deadline_ = never;
  Lsn reported_;
};

}  // namespace walcat::stream
