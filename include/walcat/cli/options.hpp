#pragma once

#include <optional>
#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/base/slot_care.hpp"

namespace CLI {
class App;
}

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
  bool create_publication = false;
  std::optional<std::string> slot;
  std::optional<std::string> file;
  std::optional<Duration> stall_timeout;
  std::optional<Ops> ops;
  ConnectionSettings connection;
  OutputSettings output;
  SlotSettings new_slot;
  StreamSettings stream;
  KafkaSettings kafka;
  DropSettings dropping;
  PruneSettings pruning;
  CheckSettings checking;

  bool to_kafka() const { return !kafka.brokers.empty(); }
  bool cares_for_slots() const { return list || prune || check; }
};

// The headings of the help, in its order.
namespace group {
inline constexpr const char* actions = "Actions";
inline constexpr const char* creating = "Creating a slot";
inline constexpr const char* streaming = "Streaming";
inline constexpr const char* output = "Formats and filters (spell these in full)";
inline constexpr const char* delivery = "Delivery (spell these in full)";
inline constexpr const char* kafka = "Kafka (spell these in full)";
inline constexpr const char* watching = "Watching (spell these in full)";
inline constexpr const char* care = "Looking after slots (spell these in full)";
inline constexpr const char* connecting = "Connecting";
inline constexpr const char* general = "General";

/// Whether pg_recvlogical lacks the group's options, which then cannot be abbreviated.
inline bool is_our_own(std::string_view heading) { return heading.ends_with("in full)"); }
}  // namespace group

/// Declares every option on `app`, to be stored in `arguments` as it is parsed.
void declare_options(CLI::App& app, Arguments& arguments);

}  // namespace walcat::cli
