#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "walcat/cli/stream_settings.hpp"
#include "walcat/pg/client/settings.hpp"
#include "walcat/pg/replication/slot_settings.hpp"
#include "walcat/slots/settings.hpp"

namespace walcat::cli {

/// Creating a slot, streaming it, or both.
struct SlotAction {
  std::string slot;
  OutputSettings output;
  /// What --plugin says, for a server that cannot tell. It may be empty.
  std::string named_plugin;
  std::optional<pg::SlotSettings> create;
  std::optional<StreamSettings> stream;
};

struct DropAction {
  std::string slot;
  pg::DropSettings settings;
};

/// --create-publication by itself.
struct PublicationAction {
  OutputSettings output;
  bool dry_run = false;
};

struct ReloadAction {
  std::string slot;
  std::vector<std::string> patterns;
};

/// A feed into a database, to be examined and not run. By itself it is --dry-run.
struct TargetAction {
  std::string slot;
  OutputSettings output;
  target::Settings target;
};

struct CheckAction {
  slots::CheckSettings settings;
  std::optional<TargetAction> feed;
};

/// --verify or --cutover.
struct ProofAction {
  /// The feed, as a drain that creates nothing.
  SlotAction feed;
  target::Settings target;
  bool cuts_over = false;
  bool verifies = true;
  bool repairs = false;
  bool json = false;
};

struct ServerCommand {
  pg::ConnectionSettings connection;
  bool verbose = false;
  report::LogFormat log_format = report::LogFormat::text;
  std::variant<SlotAction, DropAction, PublicationAction, ReloadAction, slots::ListSettings,
               slots::PruneSettings, CheckAction, TargetAction, ProofAction>
      action;
};

/// The help or the version.
struct PrintCommand {
  std::string text;
};

using Command = std::variant<ServerCommand, PrintCommand>;

/// The base name of argv[0].
std::string program_name(std::span<char* const> argv);

/// How to report a failure, as far as that can be told from a command line that may be invalid.
struct ErrorStyle {
  bool check = false;
  bool json_result = false;
  report::LogFormat log_format = report::LogFormat::text;
};
ErrorStyle guess_error_style(std::span<char* const> argv);

/// Throws unless the arguments make a valid command. Even then, `style` gets what an options file
/// says of it.
Command parse_command(std::span<char* const> argv, ErrorStyle& style);

}  // namespace walcat::cli
