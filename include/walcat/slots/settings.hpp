#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/pattern.hpp"
#include "walcat/change/filter.hpp"

// What the user asked of --list-slots, --prune-slots and --check.
namespace walcat::slots {

struct ListSettings {
  /// All slots if unset.
  std::optional<Glob> slots;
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
  std::optional<std::string> plugin;
  std::vector<std::string> publications;
  change::FilterSettings filter;
  std::optional<std::uint64_t> warn_retaining;
  std::optional<std::uint64_t> crit_retaining;
  bool json = false;
};

}  // namespace walcat::slots
