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
/// nothing, and no other connection is opened.
class Preparation {
 public:
  /// `stream` is absent if the slot is only created.
  Preparation(std::string slot, const OutputSettings& settings,
              const std::optional<StreamSettings>& stream, pg::Connector& connector)
      : slot_(std::move(slot)),
        settings_(settings),
        connector_(connector),
        exactly_once_(stream && stream->exactly_once),
        own_mode_(stream ? stream->has_own_options : !settings.is_plain()) {}

  /// Throws if such a slot cannot give the output. It changes nothing.
  Route route_for(const pg::Connection& connection, const SlotKind& slot) const;
  /// Throws if the slot that is about to be created, or accepted as it is, could not be streamed.
  void before_creating(pg::Connection& connection, const SlotSettings& new_slot);
  /// The same for a slot that is sure to be new.
  Route for_new_slot(pg::Connection& connection, const SlotSettings& new_slot);
  /// For each connection.
  Route before_streaming(pg::Connection& connection, const pg::SlotState& slot);

 private:
  Route prepare(pg::Connection& connection, const SlotKind& slot);
  static void protect_server(pg::Connection& connection, const Route& route);
  void survey(pg::Connection& connection, const Route& route, const Encoding& encoding);

  std::string slot_;
  const OutputSettings& settings_;
  pg::Connector& connector_;
  bool exactly_once_;
  bool own_mode_;
  bool surveyed_ = false;
  bool examined_slot_ = false;
  /// Decided once, because a transaction that comes again must come the same.
  PluginOptions pushdown_;
};

}  // namespace walcat::stream
