#pragma once

#include <map>
#include <optional>
#include <string>

#include "walcat/pg/catalog/slot_list.hpp"

namespace walcat::slots {

/// When each logical slot of one server was first seen inactive at its present position, with
/// something to read. It stands in for the inactive_since that servers before 17 lack.
class History {
 public:
  struct Observation {
    std::string position;
    std::string origin;  ///< The plugin and the database. A change shows a new slot.
    pg::Timestamp time;
  };
  using Observations = std::map<std::string, Observation>;

  History() = default;
  explicit History(Observations observations) : observations_(std::move(observations)) {}

  /// Nothing unless an earlier look found the slot as it is now.
  std::optional<Duration> inactivity(const pg::Slot& slot, const pg::SlotList& list) const;
  /// What to remember after this look.
  History after(const pg::SlotList& list) const;

  const Observations& observations() const { return observations_; }

 private:
  const Observation* find(const pg::Slot& slot, const pg::SlotList& list) const;

  Observations observations_;
};

/// How long the slot has been inactive, by the server's word or else by the history's.
std::optional<Duration> inactivity(const pg::Slot& slot, const pg::SlotList& list,
                                   const History& history);

}  // namespace walcat::slots
