#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/lsn.hpp"

// What the user asked for, in the pieces that each part of the program needs.
namespace walcat {

struct ConnectionSettings {
  enum class Prompt : std::uint8_t { when_needed, forbidden, forced };

  /// A name, conninfo or URI. Without one the connection is for physical replication.
  std::optional<std::string> database;
  std::string host;
  std::string port;
  std::string user;
  Prompt prompt = Prompt::when_needed;
};

struct SlotSettings {
  /// Unset if the user named none.
  std::optional<std::string> plugin;
  bool two_phase = false;
  bool failover = false;
  bool if_not_exists = false;

  std::string plugin_or_default() const { return plugin.value_or("test_decoding"); }
};

struct PluginOption {
  std::string name;
  std::optional<std::string> value;

  bool operator==(const PluginOption&) const = default;
};
using PluginOptions = std::vector<PluginOption>;

/// Zero switches a limit off.
struct RotationSettings {
  std::uint64_t size = 0;
  Duration interval{};

  explicit operator bool() const { return size != 0 || interval != Duration::zero(); }
};

/// Zero switches an interval or a timeout off.
struct StreamSettings {
  std::string file;
  PluginOptions options;
  Lsn start;
  Lsn end;
  Duration fsync_interval = std::chrono::seconds{10};
  Duration status_interval = std::chrono::seconds{10};
  Duration stall_timeout = std::chrono::seconds{60};
  bool loop = true;
  bool exactly_once = false;
  Lsn accepted_gap;
  RotationSettings rotation;

  bool to_stdout() const { return file == "-"; }
  bool syncs() const { return fsync_interval != Duration::zero(); }
};

}  // namespace walcat
