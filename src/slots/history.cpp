#include "walcat/slots/history.hpp"

#include <algorithm>

namespace walcat::slots {
namespace {

/// A slot with nothing to read does not move, even if a consumer connects now and then.
bool stands_still(const pg::Slot& slot, const pg::SlotList& list) {
  return slot.logical && !slot.active() && list.lag(slot) > 0U;
}

History::Observation observe(const pg::Slot& slot, const pg::SlotList& list) {
  return {slot.confirmed.text(), slot.plugin + " " + slot.database, list.now};
}

}  // namespace

std::optional<Duration> History::inactivity(const pg::Slot& slot, const pg::SlotList& list) const {
  const Observation* const earlier = find(slot, list);
  return earlier != nullptr ? std::optional<Duration>{list.now - earlier->time} : std::nullopt;
}

History History::after(const pg::SlotList& list) const {
  Observations kept;
  for (const pg::Slot& slot : list.slots) {
    const Observation* const earlier = find(slot, list);
    if (stands_still(slot, list))
      kept[slot.name] = earlier != nullptr ? *earlier : observe(slot, list);
  }
  return History{std::move(kept)};
}

const History::Observation* History::find(const pg::Slot& slot, const pg::SlotList& list) const {
  const auto found = observations_.find(slot.name);
  if (found == observations_.end() || !stands_still(slot, list)) return nullptr;
  const Observation& then = found->second;
  const Observation now = observe(slot, list);
  const bool same = then.position == now.position && then.origin == now.origin;
  // A restart can move a slot back to where we saw it, and no consumer can come during one.
  return same && list.started <= then.time && then.time <= now.time ? &then : nullptr;
}

std::optional<Duration> inactivity(const pg::Slot& slot, const pg::SlotList& list,
                                   const History& history) {
  if (!list.knows_inactivity) return history.inactivity(slot, list);
  if (slot.active() || !slot.inactive_since) return std::nullopt;
  return list.now - std::min(*slot.inactive_since, list.now);
}

}  // namespace walcat::slots
