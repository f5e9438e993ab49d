#include <algorithm>
#include <array>

#include "walcat/base/error.hpp"
#include "walcat/base/json.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/units.hpp"
#include "walcat/report/print.hpp"
#include "walcat/slots/actions.hpp"
#include "walcat/slots/state_file.hpp"

namespace walcat::slots {
namespace {

using Line = std::array<std::string, 9>;

/// What --prune-slots or --check has noted, where the server does not know.
History known_history(const pg::SlotList& list, const std::string& state_file) {
  if (list.knows_inactivity) return {};
  try {
    return StateFile{state_file}.load()[list.server];
  } catch (const Error& error) {
    log::write(state_file.empty() ? log::Level::debug : log::Level::warning, error.what());
    return {};
  }
}

std::string type_of(const pg::Slot& slot) { return slot.logical ? "logical" : "physical"; }

Json as_json(const pg::Slot& slot, const pg::SlotList& list, std::optional<Duration> inactive) {
  const auto position = [](Lsn lsn) { return or_null(lsn ? lsn.text() : ""); };
  return {
      {"slot", slot.name},
      {"type", type_of(slot)},
      {"plugin", or_null(slot.plugin)},
      {"database", or_null(slot.database)},
      {"active", slot.active()},
      {"active_pid", or_null(slot.holder_pid)},
      {"application", or_null(slot.holder_application)},
      {"lag_bytes", or_null(list.lag(slot))},
      {"retained_bytes", or_null(list.retained(slot))},
      {"wal_status", or_null(slot.wal_status)},
      {"invalidated", or_null(slot.invalidation)},
      {"inactive_seconds", inactive ? Json(*inactive / std::chrono::seconds{1}) : Json(nullptr)},
      {"confirmed_lsn", position(slot.confirmed)},
      {"restart_lsn", position(slot.restart)},
      {"temporary", slot.temporary},
      {"synced", slot.synchronized},
      {"failover", slot.failover},
      {"two_phase", slot.two_phase}};
}

Line as_line(const pg::Slot& slot, const pg::SlotList& list, std::optional<Duration> inactive) {
  const auto size = [](std::optional<std::uint64_t> bytes) {
    return bytes ? readable_size(*bytes) : "";
  };
  const std::string holder =
      slot.holder_pid ? fmt::format("{} {}", *slot.holder_pid, slot.holder_application) : "";
  const std::string unknown = slot.active() ? "" : "unknown";
  const std::string invalid = slot.wal_status == "lost" ? "lost" : "invalid";
  Line line{
      slot.name,
      type_of(slot) + (slot.temporary ? ", temporary" : "") + (slot.synchronized ? ", synced" : ""),
      slot.plugin,
      slot.database,
      std::string{trim(holder)},
      size(list.lag(slot)),
      size(list.retained(slot)),
      slot.invalidation.empty() ? slot.wal_status : invalid,
      inactive ? readable_duration(*inactive) : unknown};
  for (std::string& cell : line) cell = cell.empty() ? "-" : printable(cell);
  return line;
}

std::size_t width_of(std::string_view text) {
  // Padding is the one way to ask fmt how wide it takes a text to be.
  const std::size_t room = 2 * text.size();
  return room - (fmt::formatted_size("{:{}}", text, room) - text.size());
}

std::string as_table(std::vector<Line> lines) {
  if (lines.empty()) return {};
  lines.insert(lines.begin(), {"SLOT", "TYPE", "PLUGIN", "DATABASE", "HOLDER", "LAG", "RETAINED",
                               "WAL STATUS", "INACTIVE"});
  std::array<std::size_t, std::tuple_size_v<Line>> widths{};
  for (const Line& line : lines) {
    for (std::size_t at = 0; at < line.size(); ++at)
      widths.at(at) = std::max(widths.at(at), width_of(line.at(at)));
  }
  std::string text;
  for (const Line& line : lines) {
    for (std::size_t at = 0; at + 1 < line.size(); ++at) {
      const bool is_size = lines.front().at(at) == "LAG" || lines.front().at(at) == "RETAINED";
      text +=
          fmt::format(fmt::runtime(is_size ? "{:>{}}  " : "{:<{}}  "), line.at(at), widths.at(at));
    }
    text += line.back() + '\n';
  }
  return text;
}

}  // namespace

int list(pg::Connector& connector, const ListSettings& settings) {
  pg::Connection connection = connector.ordinary();
  const pg::SlotList list = pg::list_slots(connection);
  const History history = known_history(list, settings.state_file);
  std::string objects;
  std::vector<Line> lines;
  for (const pg::Slot& slot : list.slots) {
    if (!settings.slots.has(slot.name)) continue;
    const auto inactive = inactivity(slot, list, history);
    if (settings.json) {
      objects += json_line(as_json(slot, list, inactive));
    } else {
      lines.push_back(as_line(slot, list, inactive));
    }
  }
  report::print(settings.json ? objects : as_table(std::move(lines)));
  return 0;
}

}  // namespace walcat::slots
