#pragma once

#include <cstddef>
#include <string>

namespace walcat::pg {

/// The longest name of a slot or a publication, in bytes.
inline constexpr std::size_t longest_name = 63;

/// For a slot that is to be created.
struct SlotSettings {
  std::string plugin;
  /// The user has named the plugin, and is warned if an existing slot has another.
  bool plugin_is_named = false;
  bool two_phase = false;
  bool failover = false;
  bool if_not_exists = false;
  bool temporary = false;
  bool exports_snapshot = false;
};

struct DropSettings {
  bool if_exists = false;
  bool force = false;
};

}  // namespace walcat::pg
