#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace walcat {

/// What went wrong, as finely as `advise` needs to know it.
enum class ErrorKind : std::uint8_t {
  usage,        ///< The options do not make a command. Subject: the program's name.
  refused,      ///< Going on would be unsafe, or cannot work. Subject: the cure, if any.
  interrupted,  ///< A stop signal ended a wait.

  disconnected,
  protocol,
  server,  ///< Any error from the server that has no kind of its own.
  no_password,
  pooler,  ///< A connection pooler answers in place of the server.
  wal_level,
  replication_off,
  no_replication_right,
  no_free_walsender,
  no_free_slot,
  slot_exists,
  plugin_not_installed,  ///< Subject: the plugin.
  plugin_not_allowed,    ///< Subject: the plugin.
  not_a_plugin,
  slot_busy,               ///< Subject: the holder.
  slot_in_other_database,  ///< Subject: that database.
  /// The server or its plugin cannot decode a change, and will fail there again. Subject: the cure,
  /// if any.
  decoding_fails,
  undecodable,     ///< We cannot make sense of a plugin's message.
  server_crashes,  ///< Decoding the slot brings the server down. Subject: the cure.
  publication_too_young,
  snapshot_disturbed,

  slot_invalidated,  ///< Subject: the reason.
  other_cluster,
  slot_missing,
  gap,  ///< The server cannot continue a checkpoint. Subject: what accepts the gap.
  gap_to_other_cluster,  ///< The same, where the server is another cluster.

  write,
  sync,
  reader_gone,
  rejected,     ///< Kafka will not take a record. Subject: the cure, if any.
  rolled_back,  ///< The sink has lost what was not durable. Subject: the cure, if any.
};

class Error : public std::runtime_error {
 public:
  /// `subject` is what the hint for this kind speaks of.
  Error(ErrorKind kind, const std::string& message, std::string subject = {})
      : std::runtime_error(message), kind_(kind), subject_(std::move(subject)) {}

  ErrorKind kind() const { return kind_; }
  const std::string& subject() const { return subject_; }

 private:
  ErrorKind kind_;
  std::string subject_;
};

/// The error "`action`: " followed by the system's words for `code`.
Error os_error(ErrorKind kind, int code, std::string_view action);

/// Throws if `what`, which a later walcat may have stored, is in a format that this one cannot
/// know.
void require_known_format(std::string_view what, int version, int ours);

inline constexpr int exit_error = 1;
inline constexpr int exit_gap = 3;

struct Advice {
  bool retry = false;  ///< Whether a stream tries again.
  /// Trying again cannot succeed, so only pg_recvlogical's command lines do, as the original does.
  bool futile = false;
  int exit_status = exit_error;
  std::string hint;
};

/// The one place that decides what follows from an error.
Advice advise(const Error& error);

}  // namespace walcat
