#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "walcat/base/settings.hpp"

namespace walcat::cli {

/// Work on a slot: dropping it, or creating it, streaming it or both.
struct SlotCommand {
  std::string slot;
  ConnectionSettings connection;
  bool verbose = false;
  bool drop = false;
  OutputSettings output;
  std::optional<SlotSettings> create;
  std::optional<StreamSettings> stream;
};

/// The help or the version.
struct PrintCommand {
  std::string text;
};

using Command = std::variant<SlotCommand, PrintCommand>;

/// The base name of argv[0].
std::string program_name(std::span<char* const> argv);

/// Throws unless the arguments make a valid command.
Command parse_command(std::span<char* const> argv);

}  // namespace walcat::cli
