#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/pattern.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/pg/catalog/findings.hpp"

// What the user asked of --list-slots, --prune-slots and --check.
namespace walcat::slots {

/// Which slots an action is about.
struct SlotChoice {
  /// All slots if unset.
  std::optional<Glob> included;
  Patterns excluded;

  bool has(const std::string& slot) const {
    const auto matches = [&](const Pattern& pattern) { return pattern.matches({slot}); };
    return (!included || included->matches(slot)) && std::ranges::none_of(excluded, matches);
  }
};

struct ListSettings {
  SlotChoice slots;
  /// Under XDG_STATE_HOME if empty.
  std::string state_file;
  bool json = false;
};

/// All conditions that are given must hold.
struct PruneSettings {
  ListSettings list;
  std::optional<Duration> inactive_for;
  bool invalidated = false;
  std::optional<std::uint64_t> retaining;
  bool dry_run = false;
};

struct CheckSettings {
  std::optional<std::string> slot;
  /// Counts only without `slot`.
  SlotChoice slots;
  std::optional<std::string> plugin;
  std::vector<std::string> publications;
  change::FilterSettings filter;
  pg::Copying copying;
  std::optional<std::uint64_t> warn_retaining;
  std::optional<std::uint64_t> crit_retaining;
  std::optional<Duration> warn_inactive;
  std::optional<Duration> crit_inactive;
  /// As in ListSettings.
  std::string state_file;
  bool json = false;

  bool is_about(const std::string& name) const { return slot ? name == *slot : slots.has(name); }
  bool checks_inactivity() const { return warn_inactive || crit_inactive; }
};

}  // namespace walcat::slots
