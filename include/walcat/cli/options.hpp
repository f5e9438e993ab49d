#pragma once

#include <optional>
#include <set>
#include <string>

#include "walcat/cli/stream_settings.hpp"
#include "walcat/pg/client/settings.hpp"
#include "walcat/pg/replication/slot_settings.hpp"
#include "walcat/slots/settings.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace walcat::cli {

/// The options as given, each valid by itself.
struct Arguments {
  bool help = false;
  bool version = false;
  bool verbose = false;
  bool create = false;
  bool start = false;
  bool drop = false;
  bool list = false;
  bool prune = false;
  bool check = false;
  bool watch = false;
  bool create_publication = false;
  bool dry_run = false;
  bool tombstones = false;
  std::optional<std::string> slot;
  std::optional<std::string> file;
  std::optional<std::string> format;
  std::optional<std::string> exec;
  std::optional<sink::command::BatchSize> batch_size;
  std::optional<Duration> exec_timeout;
  std::optional<Duration> stall_timeout;
  std::optional<change::Ops> ops;
  std::vector<std::string> reloads;
  Patterns excluded_slots;
  std::string state_file;
  pg::ConnectionSettings connection;
  OutputSettings output;
  pg::SlotSettings new_slot;
  StreamSettings stream;
  sink::kafka::Settings kafka;
  pg::DropSettings dropping;
  slots::PruneSettings pruning;
  slots::CheckSettings checking;

  bool to_kafka() const { return !kafka.brokers.empty(); }
  bool cares_for_slots() const { return list || prune || check; }
  bool only_publishes() const {
    return create_publication && !create && !start && !drop && !cares_for_slots() &&
           reloads.empty();
  }
};

// The headings of the help, in its order.
namespace group {
inline constexpr const char* actions = "Actions";
inline constexpr const char* creating = "Creating a slot";
inline constexpr const char* streaming = "Streaming";
inline constexpr const char* output = "Formats and filters";
inline constexpr const char* delivery = "Delivery";
inline constexpr const char* copying = "Copying existing rows";
inline constexpr const char* kafka = "Kafka";
inline constexpr const char* exec = "Running a command";
inline constexpr const char* monitoring = "Monitoring";
inline constexpr const char* care = "Looking after slots";
inline constexpr const char* connecting = "Connecting";
inline constexpr const char* general = "General";

}  // namespace group

/// The options that pg_recvlogical lacks. They cannot be abbreviated.
using OwnOptions = std::set<const CLI::Option*>;

/// Declares every option on `app`, to be stored in `arguments` as it is parsed.
OwnOptions declare_options(CLI::App& app, Arguments& arguments);

}  // namespace walcat::cli
