#include "walcat/pg/client/session.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/format.h>

#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::pg::session {
namespace {

using namespace std::chrono_literals;

struct Setting {
  std::string_view name;
  std::string_view value;
  /// The first server version that has the setting.
  int since = 0;
};

// walcat has its own time limits. The empty search_path keeps what other users have put in the
// database out of our queries.
constexpr std::array for_all_sessions{
    Setting{"search_path", ""},
    Setting{"exit_on_error", "off"},
    Setting{"statement_timeout", "0"},
    Setting{"idle_in_transaction_session_timeout", "0", since::idle_in_transaction_timeout},
    Setting{"jit", "off", since::jit},
    Setting{"transaction_timeout", "0", since::transaction_timeout},
};

// These change the meaning of SQL, so walcat's queries fix them. A replication connection keeps the
// user's values, so that a plugin's output is the same as under pg_recvlogical.
constexpr std::array for_queries{
    Setting{"array_nulls", "on"},
    Setting{"standard_conforming_strings", "on"},
    Setting{"transform_null_equals", "off"},
};

// A standby refuses any query of a serializable transaction.
constexpr std::string_view read_committed = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ";

/// Shorter than our own time limit, so that no query stays in a lock's queue after we have left.
std::string longest_lock_wait() {
  return std::to_string(timeouts::scaled(timeouts::query) * 5 / 6 / 1ms);
}

/// The options are as in PGOPTIONS, which takes -c NAME=VALUE, -cNAME=VALUE and --NAME=VALUE.
bool sets_lock_timeout(std::string_view options) {
  std::string words = " " + lower_case(options);
  std::ranges::replace(words, '-', '_');
  return std::ranges::any_of(std::array{" lock_timeout=", " _clock_timeout=", " __lock_timeout="},
                             [&](const char* spelling) { return contains(words, spelling); });
}

/// An SQL condition that is false behind a pooler, which gives libpq a made-up process ID.
std::string is_own_session(const Connection& connection) {
  return fmt::format("pg_backend_pid() = {}", PQbackendPID(connection.handle()));
}

}  // namespace

// idle_session_timeout runs between transactions, so SET LOCAL cannot turn it off. A pooled session
// is left alone, because the pooler keeps its own sessions alive.
void set_up_ordinary(Connection& connection) {
  if (connection.server_version() < since::idle_session_timeout) return;
  connection.query(
      "SELECT set_config('idle_session_timeout', '0', false) WHERE " + is_own_session(connection),
      "set up the session");
}

// SET and not set_config(), because a query would take the transaction's snapshot.
std::string for_transaction(int server_version) {
  std::string statements{read_committed};
  const auto add = [&](const Setting& setting) {
    if (server_version >= setting.since)
      statements += fmt::format("SET LOCAL {} = '{}'; ", setting.name, setting.value);
  };
  for (const Setting& setting : for_all_sessions) add(setting);
  for (const Setting& setting : for_queries) add(setting);
  add({"lock_timeout", longest_lock_wait()});
  return statements + '\n';
}

// tcp_user_timeout is off, or the server would hang up while walcat waits for a slow output.
std::string for_reading(bool row_security, std::chrono::milliseconds lock_timeout,
                        int server_version) {
  return fmt::format(
      "SET LOCAL row_security = {}; SET LOCAL lock_timeout = {}{}", row_security,
      lock_timeout.count(),
      server_version >= since::tcp_user_timeout ? "; SET LOCAL tcp_user_timeout = 0" : "");
}

Result set_up_replication(Connection& connection) {
  const int version = connection.server_version();
  std::string calls;
  const auto add = [&](const Setting& setting) {
    if (version >= setting.since)
      calls +=
          fmt::format("pg_catalog.set_config('{}', '{}', false), ", setting.name, setting.value);
  };
  for (const Setting& setting : for_all_sessions) add(setting);
  add({"role", "none"});
  add({"default_transaction_isolation", "read committed"});
  add({"idle_session_timeout", "0", since::idle_session_timeout});
  // A lock_timeout in the connection's options stays: it is the user's limit for --create-slot.
  if (!sets_lock_timeout(PQoptions(connection.handle()))) add({"lock_timeout", "0"});
  // Older walsenders take only one statement at a time.
  return connection.query(
      fmt::format("{}SELECT {}pg_catalog.pg_backend_pid() AS pid, "
                  "extract(epoch FROM pg_catalog.now()) AS time",
                  version >= since::decoding_on_standbys ? read_committed : "", calls),
      "clear \"search_path\"");
}

Settings read(Connection& replication) {
  const Result rows = replication.query(
      "SELECT name, current_setting(name) AS value FROM pg_settings "
      "WHERE source = 'session' AND name !~ '^transaction_|_timeout$'",
      "read the session's settings");
  Settings settings;
  for (int row = 0; row < rows.rows(); ++row)
    settings.emplace_back(rows.value("name", row), rows.value("value", row));
  return settings;
}

// These settings make the server end a job that walcat can no longer cancel: soon if walcat or its
// machine has died, and at the latest after twice walcat's own time limit.
void set_up_job(Connection& connection, Settings decoding) {
  const std::string longest = std::to_string(2 * timeouts::range / 1ms);
  decoding.insert(decoding.end(), {{"role", "none"},
                                   {"client_connection_check_interval", "500ms"},
                                   {"tcp_keepalives_idle", "30"},
                                   {"tcp_keepalives_interval", "10"},
                                   {"tcp_keepalives_count", "3"},
                                   {"tcp_user_timeout", longest},
                                   {"lock_timeout", longest_lock_wait()},
                                   {"statement_timeout", longest},
                                   {"transaction_timeout", longest},
                                   {"idle_session_timeout", longest}});
  std::vector<std::string> values;
  for (const auto& [name, value] : decoding)
    values.push_back(fmt::format("({}, {})", connection.quote(name), connection.quote(value)));
  const Result changed = connection.query(
      fmt::format("SELECT set_config(name, value, false) FROM (VALUES {}) wanted (name, value) "
                  "WHERE current_setting(name, true) IS NOT NULL AND {}",
                  fmt::join(values, ", "), is_own_session(connection)),
      "set up a job's session");
  if (changed.rows() == 0)
    throw Error{ErrorKind::server, "ordinary connections go through a connection pooler"};
  connection.rely_on_session();
}

}  // namespace walcat::pg::session
