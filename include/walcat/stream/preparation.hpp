#pragma once

#include <optional>
#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/pg/connector.hpp"
#include "walcat/pg/slot_state.hpp"
#include "walcat/stream/route.hpp"

namespace walcat::stream {

/// Of the slot as it is or, if it is absent, as it would be created.
SlotKind kind_of(const pg::SlotState& slot, const SlotSettings& new_slot,
                 const pg::Connection& connection);

/// Sees to what the output needs of the database and of the session. For plain output that is
/// nothing, and no call reaches the server.
class Preparation {
 public:
  Preparation(const OutputSettings& settings, bool exactly_once, pg::Connector& connector)
      : settings_(settings), connector_(connector), exactly_once_(exactly_once) {}

  /// Throws if such a slot cannot give the output. It changes nothing.
  Route route_for(const pg::Connection& connection, const SlotKind& slot) const;
  /// Throws if the slot that is about to be created could not be streamed. The route is empty if
  /// there is nothing to find out.
  Route before_creating(pg::Connection& connection, const std::string& slot,
                        const SlotSettings& new_slot);
  /// For each connection.
  Route before_streaming(pg::Connection& connection, const pg::SlotState& slot);

 private:
  Route prepare(pg::Connection& connection, const SlotKind& slot);
  void survey(pg::Connection& connection, const Route& route, const Encoding& encoding);

  const OutputSettings& settings_;
  pg::Connector& connector_;
  bool exactly_once_;
  bool surveyed_ = false;
  /// Decided once, because a transaction that comes again must come the same.
  PluginOptions pushdown_;
};

}  // namespace walcat::stream
