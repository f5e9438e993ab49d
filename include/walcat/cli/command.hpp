#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "walcat/base/settings.hpp"
#include "walcat/base/slot_care.hpp"

namespace walcat::cli {

/// Creating a slot, streaming it, or both.
struct SlotAction {
  std::string slot;
  OutputSettings output;
  std::optional<SlotSettings> create;
  std::optional<StreamSettings> stream;
};

struct DropAction {
  std::string slot;
  DropSettings settings;
};

struct ServerCommand {
  ConnectionSettings connection;
  bool verbose = false;
  LogFormat log_format = LogFormat::text;
  std::variant<SlotAction, DropAction, ListSettings, PruneSettings, CheckSettings> action;
};

/// The help or the version.
struct PrintCommand {
  std::string text;
};

using Command = std::variant<ServerCommand, PrintCommand>;

/// The base name of argv[0].
std::string program_name(std::span<char* const> argv);

/// Throws unless the arguments make a valid command.
Command parse_command(std::span<char* const> argv);

/// How to report a failure, as far as that can be told from a command line that may be invalid.
struct Manners {
  bool check = false;
  bool json_result = false;
  LogFormat log_format = LogFormat::text;
};
Manners guess_manners(std::span<char* const> argv);

}  // namespace walcat::cli
