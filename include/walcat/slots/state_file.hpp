#pragma once

#include <map>
#include <optional>
#include <string>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/pg/catalog/slot.hpp"

namespace walcat::slots {

/// When a logical slot was first seen inactive at its present position, with something to read.
struct Observation {
  std::string position;
  std::string origin;  ///< The plugin and the database. A change shows a new slot.
  pg::Timestamp time;
};

/// Of one server, by slot. It stands in for the inactive_since that servers before 17 lack.
using History = std::map<std::string, Observation>;

/// What to remember after this look.
History history_after(const History& history, const pg::SlotList& list);

/// How long the slot has been inactive, by the server's word or else by the history's.
std::optional<Duration> inactivity(const pg::Slot& slot, const pg::SlotList& list,
                                   const History& history);

/// By SlotList::server.
using Histories = std::map<std::string, History>;

/// The file in which histories last from one run to the next. Failures throw `refused`.
class StateFile {
 public:
  /// An empty path means walcat/slots.json under XDG_STATE_HOME.
  explicit StateFile(std::string path);

  const std::string& path() const { return path_; }

  /// Empty if the file is missing or, with a warning, damaged. Throws if it is from a later walcat.
  Histories load() const;
  /// Adds this look at the slots, and returns what was known before it, if the server was. A new
  /// server is left out if there is nothing to note of it, unless it `matters`.
  std::optional<History> record(const pg::SlotList& list, bool matters, Waiter& waiter) const;
  /// In one step, durably. A damaged file is kept under another name.
  void store(const Histories& histories) const;

 private:
  /// Keeps other runs out for as long as the descriptor is open.
  Descriptor lock(Waiter& waiter) const;

  std::string path_;
};

}  // namespace walcat::slots
