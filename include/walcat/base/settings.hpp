#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/clock.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/base/operation.hpp"
#include "walcat/base/pattern.hpp"
#include "walcat/base/topic.hpp"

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
  /// Standard error takes only whole log lines.
  bool logs_json = false;
  /// Run from cron: connecting has a short time limit, and every statement has one.
  bool unattended = false;
  /// The work is done in SQL, on the database "postgres" if none is named.
  bool administrative = false;
};

struct SlotSettings {
  /// Unset if the user named none.
  std::optional<std::string> plugin;
  bool two_phase = false;
  bool failover = false;
  bool if_not_exists = false;
  bool temporary = false;
  bool exports_snapshot = false;

  std::string plugin_or_default() const { return plugin.value_or("test_decoding"); }
};

/// Of a slot or a publication, in bytes.
inline constexpr std::size_t longest_name = 63;
inline constexpr std::string_view slot_name_characters = "abcdefghijklmnopqrstuvwxyz0123456789_";

/// One that no other walcat will choose.
std::string temporary_slot_name();

struct DropSettings {
  bool if_exists = false;
  bool force = false;
};

struct PluginOption {
  std::string name;
  std::optional<std::string> value;

  bool operator==(const PluginOption&) const = default;
};
using PluginOptions = std::vector<PluginOption>;

enum class Format : std::uint8_t { raw, json, wal2json };

inline constexpr auto format_names = std::to_array<std::string_view>({"raw", "json", "wal2json"});

constexpr std::string_view name_of(Format format) {
  return format_names.at(static_cast<std::size_t>(format));
}

struct FilterSettings {
  Patterns tables;
  Patterns excluded_tables;
  Patterns excluded_columns;
  Ops ops = Ops::all();

  /// Whether a table's name can make a difference.
  bool names_tables() const {
    return !tables.empty() || !excluded_tables.empty() ||
           std::ranges::any_of(excluded_columns,
                               [](const Pattern& column) { return column.parts().size() > 1; });
  }
  explicit operator bool() const {
    return names_tables() || !excluded_columns.empty() || ops != Ops::all();
  }
};

/// What the sink wants to know of each record.
enum class Labels : std::uint8_t { unused, if_possible, with_tables, with_keys };

/// All that shapes the output.
struct OutputSettings {
  Format format = Format::raw;
  PluginOptions options;
  std::vector<std::string> publications;
  FilterSettings filter;
  bool transactions = false;
  bool numbers_as_strings = false;
  Labels labels = Labels::unused;
  /// Set if a missing publication is to be created: for the tables that this wants.
  std::optional<FilterSettings> create_publication;

  /// Whether it is what pg_recvlogical would write.
  bool is_plain() const { return format == Format::raw && publications.empty() && !filter; }
};

/// Zero switches a limit off.
struct RotationSettings {
  std::uint64_t size = 0;
  Duration interval{};

  explicit operator bool() const { return size != 0 || interval != Duration::zero(); }
};

struct KafkaSettings {
  std::string brokers;
  std::optional<TopicTemplate> topic;
  std::optional<std::string> config_file;
  std::vector<std::string> options;  ///< Each NAME=VALUE.
  bool tombstones = false;
};

enum class LogFormat : std::uint8_t { text, json };

struct WatchSettings {
  LogFormat log_format = LogFormat::text;
  /// Unset if the user has not said.
  std::optional<bool> progress;
  /// HOST:PORT, or empty.
  std::string metrics_address;
};

/// Zero switches an interval or a timeout off.
struct StreamSettings {
  std::string file;
  /// In place of the file.
  std::optional<KafkaSettings> kafka;
  OutputSettings output;
  Lsn start;
  Lsn end;
  Duration fsync_interval = std::chrono::seconds{10};
  Duration status_interval = std::chrono::seconds{10};
  Duration stall_timeout = std::chrono::seconds{60};
  /// The command line has an option that pg_recvlogical lacks.
  bool has_own_options = false;
  bool loop = true;
  bool exactly_once = false;
  bool snapshot = false;
  /// End once all that was committed before the start is delivered. A peek does too.
  bool drain = false;
  bool peek = false;
  /// The slot goes with its connection.
  bool temporary = false;
  Lsn accepted_gap;
  RotationSettings rotation;
  WatchSettings watching;

  /// For messages.
  std::string destination() const { return kafka ? "the stream in Kafka" : "file \"" + file + '"'; }
  bool to_stdout() const { return file == "-"; }
  /// Whether the run is over once it has delivered the backlog.
  bool ends_with_backlog() const { return drain || peek; }
  /// Whether a later run takes up the slot where this one leaves it.
  bool has_next_run() const { return !peek && !temporary; }
  /// Whether readers see nothing before a mark is durable, and all that they saw for good.
  bool has_final_marks() const { return kafka && exactly_once; }
  bool syncs() const { return fsync_interval != Duration::zero(); }
};

}  // namespace walcat
