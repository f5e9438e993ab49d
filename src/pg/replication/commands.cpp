#include "walcat/pg/replication/commands.hpp"

#include <fmt/format.h>

#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"

namespace walcat::pg {
namespace {

// The replication grammar has no backslash escapes, so libpq's SQL quoting would be wrong here.
std::string identifier(std::string_view name) { return enquote(name, '"'); }

}  // namespace

std::string create_slot_command(std::string_view slot, const SlotSettings& settings,
                                int server_version) {
  std::string command =
      fmt::format("CREATE_REPLICATION_SLOT {} {}LOGICAL {}", identifier(slot),
                  settings.temporary ? "TEMPORARY " : "", identifier(settings.plugin));
  if (server_version < since::snapshot_choice) return command;
  if (server_version < since::two_phase)
    return command + (settings.exports_snapshot ? " EXPORT_SNAPSHOT" : " NOEXPORT_SNAPSHOT");
  const bool failover = settings.failover && server_version >= since::failover;
  return fmt::format("{} ( {}{}SNAPSHOT '{}')", command, failover ? "FAILOVER, " : "",
                     settings.two_phase ? "TWO_PHASE, " : "",
                     settings.exports_snapshot ? "export" : "nothing");
}

std::string enable_failover_command(std::string_view slot) {
  return fmt::format("ALTER_REPLICATION_SLOT {} ( FAILOVER true )", identifier(slot));
}

std::string drop_slot_command(std::string_view slot) {
  return "DROP_REPLICATION_SLOT " + identifier(slot);
}

std::string start_replication_command(std::string_view slot, Lsn start,
                                      const plugin::Options& options, int server_version) {
  std::string command = fmt::format("START_REPLICATION SLOT {} LOGICAL {}", identifier(slot),
                                    start.text_for(server_version));
  if (options.empty()) return command;
  std::vector<std::string> items;
  for (const auto& [name, value] : options) {
    items.push_back(value ? fmt::format("{} {}", identifier(name), enquote(*value, '\''))
                          : identifier(name));
  }
  return fmt::format("{} ({})", command, fmt::join(items, ", "));
}

}  // namespace walcat::pg
