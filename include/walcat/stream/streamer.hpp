#pragma once

#include <optional>
#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/pg/connector.hpp"
#include "walcat/pg/server_catalog.hpp"
#include "walcat/stream/admission.hpp"
#include "walcat/stream/crash_guard.hpp"
#include "walcat/stream/delivery.hpp"
#include "walcat/stream/link.hpp"
#include "walcat/stream/pipeline.hpp"
#include "walcat/stream/preparation.hpp"
#include "walcat/stream/session.hpp"

namespace walcat::stream {

/// Streams a slot through as many connections as it takes.
class Streamer {
 public:
  Streamer(std::string slot, std::unique_ptr<sink::Sink> sink, const StreamSettings& settings,
           Preparation& preparation, pg::Connector& connector, Monitor& monitor, Waiter& waiter);

  /// Creates the slot, unless the run could not go on from a new one.
  void create(Link& link, const SlotSettings& new_slot);
  /// Creates the slot, unless it exists, and first delivers the rows that are there.
  void create_with_snapshot(Link& link, const SlotSettings& new_slot);

  /// Returns at --endpos, at the end of a drain, or on a stop signal. Throws an error that is not
  /// to be retried. A drain needs the first link.
  void run(std::optional<Link> first);

 private:
  void stream_to_the_end(std::optional<Link> link);
  Session::Ending stream_once(Link& link);
  Session::Ending stream_from(pg::CopyStream& copy, Link& link, ServerView server,
                              const Route& route, Admission::Plan plan);
  void note_sudden_end(const Link& link, const pg::CopyStream& copy, const Route& route);
  ServerView look_at(Link& link);
  /// Null if the route needs none.
  plugin::Translator* translator_for(const Route& route, const pg::Connection& connection);
  void drop_temporary_slot(pg::Connection& connection, Session::Ending ending) const;
  /// Waits out a lost connection or a failed write.
  void rest();
  void await_movement();
  /// Throws if the server has invalidated the slot while we were waiting for the output.
  void require_valid_slot();
  /// Lets the sink finish, as far as a stop or a failure allows.
  void wind_down(bool failed);
  bool may_retry(const Error& error) const;
  bool worth_another_try() const;
  void report_ending();

  std::string slot_;
  const StreamSettings& settings_;
  Preparation& preparation_;
  pg::Connector& connector_;
  Waiter& waiter_;
  Delivery delivery_;
  Admission admission_;
  CrashGuard crash_guard_;
  pg::ServerCatalog catalog_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace walcat::stream
