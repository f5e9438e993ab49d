#pragma once

#include <map>
#include <optional>
#include <string>

#include "walcat/pg/slot_list.hpp"

namespace walcat::slots {

/// When each logical slot of one server was first seen inactive at its present position, with
/// something to read. It stands in for the inactive_since that servers before 17 lack.
class History {
 public:
  struct Sighting {
    std::string position;
    std::string origin;  ///< The plugin and the database, which tell of a slot made anew.
    pg::Timestamp time;
  };
  using Sightings = std::map<std::string, Sighting>;

  History() = default;
  explicit History(Sightings sightings) : sightings_(std::move(sightings)) {}

  /// Nothing unless an earlier look found the slot as it is now.
  std::optional<Duration> inactivity(const pg::Slot& slot, const pg::SlotList& list) const;
  /// What to remember after this look.
  History after(const pg::SlotList& list) const;

  const Sightings& sightings() const { return sightings_; }

 private:
  const Sighting* find(const pg::Slot& slot, const pg::SlotList& list) const;

  Sightings sightings_;
};

/// How long the slot has been inactive, by the server's word or else by the history's.
std::optional<Duration> inactivity(const pg::Slot& slot, const pg::SlotList& list,
                                   const History& history);

}  // namespace walcat::slots
