#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace walcat {

/// What went wrong, as finely as report::advise needs to know it.
enum class ErrorKind : std::uint8_t {
  usage,        ///< The command line is invalid.
  refused,      ///< Going on would be unsafe, or cannot work.
  interrupted,  ///< A stop signal ended a wait.

  disconnected,
  protocol,
  server,  ///< Any error from the server that has no kind of its own.
  no_password,
  password_command,
  password_method,   ///< The server asks for the password in a way that libpq does not know.
  replication_port,  ///< The server takes replication connections on another port.
  pooler,            ///< A connection pooler answers in place of the server.
  wal_level,
  replication_off,
  no_replication_right,
  no_free_walsender,
  no_free_slot,
  slot_exists,
  no_such_slot,
  plugin_not_installed,  ///< Subject: the plugin.
  plugin_not_allowed,    ///< Subject: the plugin.
  not_a_plugin,
  slot_busy,               ///< Subject: the process that holds the slot.
  slot_in_other_database,  ///< Subject: that database.
  decoding_fails,  ///< The server or its plugin cannot decode a change, and will fail there again.
  undecodable,     ///< We cannot make sense of a plugin's message.
  server_crashes,  ///< Decoding the slot brings the server down.
  publication_too_young,
  snapshot_disturbed,
  cannot_reassemble,  ///< The stream can go on only without open transactions.
  jobs_failed,        ///< The jobs cannot go on, but the walsender may.

  slot_invalidated,  ///< Subject: the server's reason.
  other_cluster,
  slot_missing,
  gap,  ///< The server cannot continue a resume point. Subject: the position that accepts the gap.
  gap_to_other_cluster,  ///< The same, where the server is another cluster.

  write,
  sync,
  reader_gone,
  rejected,     ///< The destination will not take a record.
  rolled_back,  ///< The sink has lost what was not durable, and only a new sink can go on.
};

/// What the standard hint for an error's kind names, such as a plugin or a database.
struct Subject {
  std::string name;
};

class Error : public std::runtime_error {
 public:
  /// `hint` tells the user what to do, for the kinds that have no standard hint.
  Error(ErrorKind kind, const std::string& message, std::string hint = {})
      : std::runtime_error(message), kind_(kind), hint_(std::move(hint)) {}
  Error(ErrorKind kind, const std::string& message, Subject subject)
      : std::runtime_error(message), kind_(kind), subject_(std::move(subject.name)) {}

  ErrorKind kind() const { return kind_; }
  const std::string& hint() const { return hint_; }
  const std::string& subject() const { return subject_; }
  /// The errno of an error that `os_error` made; otherwise 0.
  int os_code() const { return os_code_; }

 private:
  friend Error os_error(ErrorKind kind, int code, std::string_view action, std::string hint);

  ErrorKind kind_;
  std::string hint_;
  std::string subject_;
  int os_code_ = 0;
};

/// Makes an error whose message is `action`, a colon, and the system's text for the errno `code`.
Error os_error(ErrorKind kind, int code, std::string_view action, std::string hint = {});

/// Throws `refused` if the stored format `version` of `what` is newer than `ours`, which means that
/// a later walcat wrote it.
void require_known_format(std::string_view what, int version, int ours);

inline constexpr int exit_error = 1;

}  // namespace walcat
