#pragma once

#include <optional>
#include <string>

#include "walcat/pg/server_catalog.hpp"
#include "walcat/pg/slot_state.hpp"
#include "walcat/stream/delivery.hpp"
#include "walcat/stream/link.hpp"
#include "walcat/stream/preparation.hpp"

namespace walcat::stream {

/// Creates a slot for --snapshot. The slot gets its name only when the rows are delivered, so an
/// interrupted snapshot leaves nothing on the server.
class Founder {
 public:
  Founder(const std::string& slot, const SlotSettings& new_slot, const StreamSettings& settings,
          pg::Connector& connector, Delivery& delivery, Link& link)
      : slot_(slot),
        new_slot_(new_slot),
        settings_(settings),
        connector_(connector),
        delivery_(delivery),
        link_(link) {}

  /// Returns where the stream begins; nothing if the slot is there already.
  std::optional<sink::Source> run(Preparation& preparation);

 private:
  /// Whether the last run died between naming the slot and a final mark.
  bool is_left_over(const pg::SlotState& slot) const;
  void accept_existing_slot();
  void require_a_new_beginning() const;
  void require_free_slots(int left_over) const;
  /// Under a new temporary slot.
  sink::Source take_snapshot(const std::string& temporary, const Route& route, bool on_standby);
  void require_temporary_slot();
  void name_slot(const std::string& temporary, pg::Connection& connection);
  void enable_failover();

  const std::string& slot_;
  const SlotSettings& new_slot_;
  const StreamSettings& settings_;
  pg::Connector& connector_;
  Delivery& delivery_;
  Link& link_;
};

}  // namespace walcat::stream
