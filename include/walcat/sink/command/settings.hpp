#pragma once

#include <cstddef>
#include <string>

#include "walcat/base/clock.hpp"
#include "walcat/sink/abilities.hpp"

namespace walcat::sink::command {

inline constexpr Abilities abilities{.name = "a command", .has_batches = true};

/// A batch ends at whichever limit comes first. It has at least one line, however long that is.
struct BatchSize {
  std::size_t lines = 1000;
  /// With a limit in lines, this keeps wide rows from using up the memory.
  std::size_t bytes = std::size_t{16} << 20U;
};

struct Settings {
  /// The command may hold a secret, and so is never logged.
  std::string command;
  BatchSize batch_size;
  /// Zero for none.
  Duration timeout{};
  /// Whether a failed batch is tried again. Otherwise the first failure is final.
  bool retries = true;
  /// The log is in JSON, so the command's standard error has to be passed through the log.
  bool logs_json = false;
};

}  // namespace walcat::sink::command
