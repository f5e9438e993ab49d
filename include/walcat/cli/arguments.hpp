#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walcat/cli/action.hpp"
#include "walcat/cli/option_values.hpp"
#include "walcat/cli/stream_settings.hpp"
#include "walcat/pg/client/settings.hpp"
#include "walcat/pg/replication/slot_settings.hpp"
#include "walcat/slots/settings.hpp"

namespace walcat::cli {

/// The options' values, each valid by itself.
struct Arguments {
  Action action = Action::none;
  bool help = false;
  bool shows_all_options = false;
  bool version = false;
  bool verbose = false;
  bool create = false;
  bool start = false;
  bool drop = false;
  bool create_publication = false;
  bool dry_run = false;
  bool tombstones = false;
  bool repairs = false;
  bool verifies = true;
  std::optional<std::string> slot;
  std::optional<Destination> destination;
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
  target::Settings target;
  pg::DropSettings dropping;
  slots::PruneSettings pruning;
  slots::CheckSettings checking;

  bool to_kafka() const { return !kafka.brokers.empty(); }
  bool to_database() const {
    return destination && destination->kind == Destination::Kind::database;
  }
  bool cares_for_slots() const { return care_actions.has(action); }
};

}  // namespace walcat::cli
