#pragma once

#include <map>
#include <string>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/slots/history.hpp"

namespace walcat::slots {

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
