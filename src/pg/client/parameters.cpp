#include "walcat/pg/client/parameters.hpp"

#include <cstdlib>
#include <map>

#include <libpq-fe.h>

#include "walcat/base/error.hpp"
#include "walcat/base/owned.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/client/password.hpp"
#include "walcat/pg/client/result.hpp"

namespace walcat::pg {
namespace {

using Values = std::map<std::string, std::string>;

/// Takes over an array from libpq and returns the options in it that are set.
Values values_of(PQconninfoOption* options) {
  const Owned<PQconninfoOption, PQconninfoFree> owner{options};
  Values values;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-bounds-pointer-arithmetic): it ends at a null keyword
  for (; options != nullptr && options->keyword != nullptr; ++options) {
    if (options->val != nullptr && *options->val != '\0') values[options->keyword] = options->val;
  }
  return values;
}

/// libpq quotes the text that it cannot parse, which may be the password or a part of it.
std::string without_secrets(std::string message, std::string_view conninfo) {
  if (!contains(conninfo, "@") && !contains(lower_case(conninfo), "pass")) return message;
  for (auto quote = message.find('"'); quote != std::string::npos;
       quote = message.find('"', quote + 3)) {
    const bool names_syntax = quote + 2 < message.size() && message[quote + 2] == '"' &&
                              contains("=]:/", message.substr(quote + 1, 1));
    if (!names_syntax) return message.substr(0, quote) + "\"...\" (hidden: it may hold a password)";
  }
  return message;
}

/// libpq's defaults, including the settings of this service. Without connecting, libpq reads a
/// service only if PGSERVICE names it. That variable is restored afterwards, because the user's
/// commands inherit it.
Values defaults_with_service(const std::string& service) {
  const char* const value = std::getenv("PGSERVICE");
  const auto before = value != nullptr ? std::optional<std::string>{value} : std::nullopt;
  ::setenv("PGSERVICE", service.c_str(), 1);
  Values values = values_of(PQconndefaults());
  if (before) {
    ::setenv("PGSERVICE", before->c_str(), 1);
  } else {
    ::unsetenv("PGSERVICE");
  }
  return values;
}

/// All that the user has set in the connection string, a service file or the environment.
Values users_values(const ConnectionSettings& settings) {
  Values values = parse_conninfo(settings.database.value_or(""));
  values.merge(values.contains("service") ? defaults_with_service(values["service"])
                                          : values_of(PQconndefaults()));
  if (!settings.host.empty()) values["host"] = settings.host;
  return values;
}

/// A dead peer is noticed 45 seconds after its last packet, or after our next one. A busy server is
/// not taken for dead, because its kernel answers the keepalive probes.
Keywords keepalive_defaults(const Values& users) {
  Keywords defaults{{"keepalives_idle", "15"},
                    {"keepalives_interval", "5"},
                    {"keepalives_count", "6"},
                    {"tcp_user_timeout", "45000"}};
  // These settings interact: a timeout of ours would override the user's keepalives_count.
  const bool tuned =
      std::ranges::any_of(defaults, [&](const auto& entry) { return users.contains(entry.first); });
  std::erase_if(defaults, [&](const auto& entry) {
    return users.contains(entry.first) || (tuned && entry.first == "tcp_user_timeout");
  });
  return defaults;
}

/// The value of the first "dbname" keyword. libpq expands only the first non-empty one as a
/// connection string. A harmless string stands in for none, so that later ones stay plain names.
std::string first_database(const ConnectionSettings& settings) {
  if (settings.administrative && settings.database.value_or("").empty())
    return "fallback_application_name=walcat";
  // "replication" is the name under which .pgpass lists physical connections.
  return settings.database.value_or("replication");
}

}  // namespace

Keywords Parameters::for_connecting(Waiter& waiter) const {
  Keywords all = keywords;
  if (!password_command.empty())
    all.emplace_back("password", run_password_command(password_command, waiter));
  return all;
}

Values parse_conninfo(const std::string& database) {
  const bool is_name = !contains(database, "=") && !database.starts_with("postgresql://") &&
                       !database.starts_with("postgres://");
  if (is_name) return database.empty() ? Values{} : Values{{"dbname", database}};
  char* message = nullptr;
  PQconninfoOption* const options = PQconninfoParse(database.c_str(), &message);
  if (const Buffer owner{message}; owner) {
    throw Error{ErrorKind::refused, without_secrets(std::string{trim(message)}, database)};
  }
  return values_of(options);
}

Conninfo make_conninfo(const ConnectionSettings& settings, std::string_view program) {
  Values users = users_values(settings);
  Conninfo conninfo{.keywords = {{"dbname", first_database(settings)},
                                 {"fallback_application_name", std::string{program}},
                                 {"host", settings.host},
                                 {"port", settings.port},
                                 {"user", settings.user}}};
  std::ranges::copy(keepalive_defaults(users), std::back_inserter(conninfo.keywords));
  conninfo.database = users["dbname"];
  if (settings.administrative && conninfo.database.empty())
    conninfo.keywords.emplace_back("dbname", "postgres");
  conninfo.asks_for_replication = users.contains("replication");
  if (!users.contains("connect_timeout"))
    conninfo.keywords.emplace_back("connect_timeout", settings.unattended ? "10" : "60");
  conninfo.any_host_will_do = (contains(users["host"], ",") || contains(users["hostaddr"], ",")) &&
                              users["target_session_attrs"] == "any";
  return conninfo;
}

}  // namespace walcat::pg
