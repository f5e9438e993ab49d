#include "walcat/source/backfill/reload.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/stored_json.hpp"
#include "walcat/base/text.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/catalog/survey.hpp"

namespace walcat::source::backfill {
namespace {

constexpr std::string_view reload_prefix = "walcat.reload";
constexpr std::size_t largest_request = std::size_t{64} << 10U;

void require_reader(pg::Connection& connection, const std::string& slot,
                    plugin::Registry find_plugin) {
  const pg::SlotLookup found = pg::look_up_slot(connection, slot);
  if (found.on_standby) {
    throw Error{ErrorKind::refused, "--reload writes to the WAL, which a standby cannot do",
                "Connect to the primary. The request reaches the standby's slots too."};
  }
  if (!found.other_database.empty()) {
    throw Error{ErrorKind::slot_in_other_database,
                fmt::format("replication slot \"{}\" was not created in this database", slot),
                Subject{found.other_database}};
  }
  if (found.is_present() && !find_plugin(found.plugin).traits().reads_publications)
    throw Error{
        ErrorKind::refused,
        fmt::format("replication slot \"{}\" does not use pgoutput, which --backfill needs", slot)};
  if (!found.is_absent()) return;
  const bool has_standby = connection.server_version() >= since::decoding_on_standbys &&
                           connection
                                   .query(
                                       "SELECT FROM pg_stat_replication WHERE pid NOT IN (SELECT "
                                       "active_pid FROM pg_replication_slots "
                                       "WHERE active AND slot_type = 'logical')",
                                       "look for standbys")
                                   .rows() > 0;
  const std::string message = fmt::format("replication slot \"{}\" does not exist", slot);
  if (!has_standby) throw Error{ErrorKind::refused, message};
  log::warn("{} on this server; sending the request in case a standby has it", message);
}

void require_tables(pg::Connection& connection, const std::vector<std::string>& texts) {
  const change::FilterSettings no_filter;
  const pg::Survey survey{connection, {}, no_filter};
  for (const std::string& text : texts) {
    const PatternSet patterns = reload_patterns(text);
    if (std::ranges::all_of(survey.tables(), [&](const catalog::Relation* table) {
          return survey.lineage(*table).selecting(patterns) == nullptr;
        }))
      throw Error{ErrorKind::refused, fmt::format("--reload={} matches no table", printable(text))};
  }
}

}  // namespace

PatternSet reload_patterns(const std::string& text) {
  PatternSet patterns;
  for (const Pattern& pattern : Pattern::parse_list(text, 2)) patterns.add(pattern);
  return patterns;
}

std::optional<std::vector<std::string>> read_reload(const change::Message& message,
                                                    const std::string& slot) {
  if (!message.transactional || message.prefix != reload_prefix) return std::nullopt;
  try {
    const auto request = parse_stored_json(message.content.substr(0, largest_request));
    if (request.at("slot") != slot) return std::nullopt;
    return request.at("tables").get<std::vector<std::string>>();
  } catch (const nlohmann::json::exception&) {
    log::warn("the message with prefix \"{}\" at {} is no valid request, and is passed on as it is",
              reload_prefix, message.lsn.text());
    return std::nullopt;
  }
}

void send_reload(pg::Connection& connection, const std::string& slot,
                 const std::vector<std::string>& patterns, plugin::Registry find_plugin) {
  if (connection.server_version() < since::pgoutput_messages)
    throw Error{ErrorKind::refused, "--reload needs PostgreSQL 14 or later"};
  // Escape to ASCII, which every database encoding can store.
  const std::string request = nlohmann::json{{"slot", slot}, {"tables", patterns}}.dump(
      -1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
  if (request.size() > largest_request)
    throw Error{ErrorKind::refused, "the patterns of --reload take more than 64 kB"};
  connection.use_server_encoding();
  require_reader(connection, slot, find_plugin);
  require_tables(connection, patterns);
  // Commit durably, but without waiting for a synchronous standby, which may be the slot's reader.
  connection.query(fmt::format("SET LOCAL synchronous_commit = local; SELECT "
                               "pg_logical_emit_message(true, '{}', {}::text)",
                               reload_prefix, connection.quote(request)),
                   "send the request");
}

}  // namespace walcat::source::backfill
