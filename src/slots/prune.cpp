#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "walcat/base/json.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/units.hpp"
#include "walcat/report/log.hpp"
#include "walcat/report/print.hpp"
#include "walcat/slots/actions.hpp"
#include "walcat/slots/state_file.hpp"

namespace walcat::slots {
namespace {

bool is_candidate(const pg::Slot& slot, const pg::SlotList& list, const PruneSettings& settings) {
  // After a promotion the server still calls it synchronized, although it is the only one now.
  const bool is_copy = slot.synchronized && list.on_standby;
  return slot.logical && !slot.active() && !slot.temporary && !is_copy &&
         settings.list.slots.included && settings.list.slots.has(slot.name);
}

/// Records this look, and returns what was known before it.
History update_history(const pg::SlotList& list, const PruneSettings& settings, Waiter& waiter) {
  const StateFile file{settings.list.state_file};
  const bool has_candidates = std::ranges::any_of(
      list.slots, [&](const pg::Slot& slot) { return is_candidate(slot, list, settings); });
  const std::optional<History> before = file.record(list, has_candidates, waiter);
  if (!before && has_candidates) {
    log::info(
        "nothing can be dropped yet: a server before 17 does not know how long a slot has been "
        "inactive, so that is counted from this first run, in \"{}\"",
        file.path());
  }
  return before.value_or(History{});
}

/// Empty unless every condition holds.
std::string reason_to_drop(const pg::Slot& slot, const pg::SlotList& list, const History& history,
                           const PruneSettings& settings) {
  if (!is_candidate(slot, list, settings)) return {};
  std::vector<std::string> reasons;
  if (settings.inactive_for) {
    const auto inactive = inactivity(slot, list, history);
    if (!inactive || *inactive < *settings.inactive_for) return {};
    reasons.push_back("inactive for " + readable_duration(*inactive));
  }
  if (settings.invalidated) {
    if (slot.invalidation.empty()) return {};
    reasons.push_back(fmt::format("invalidated ({})", slot.invalidation));
  }
  if (settings.retaining) {
    const std::uint64_t retained = list.retained(slot).value_or(0);
    if (retained < *settings.retaining) return {};
    reasons.push_back("retaining " + readable_size(retained));
  }
  return fmt::to_string(fmt::join(reasons, ", "));
}

/// It may be mistyped, or only be for a slot that is yet to come.
void warn_of_idle_exclusions(const pg::SlotList& list, const SlotChoice& choice) {
  for (const Pattern& pattern : choice.excluded) {
    const auto matches = [&](const pg::Slot& slot) { return pattern.matches({slot.name}); };
    if (std::ranges::none_of(list.slots, matches))
      log::warn("--exclude-slot={} matches no slot", pattern.text());
  }
}

/// The WAL that slots keep, which is as much as the one that keeps most.
class Retention {
 public:
  explicit Retention(const pg::SlotList& list) : list_(list) {
    for (const pg::Slot& slot : list.slots) amounts_.insert(of(slot));
  }

  std::uint64_t of(const pg::Slot& slot) const { return list_.retained(slot).value_or(0); }

  /// Returns how much WAL that releases.
  std::uint64_t remove(const pg::Slot& slot) {
    const std::uint64_t before = *amounts_.rbegin();
    amounts_.erase(amounts_.find(of(slot)));
    return before - *amounts_.rbegin();
  }

 private:
  const pg::SlotList& list_;
  std::multiset<std::uint64_t> amounts_{0};
};

std::string line_for(const pg::Slot& slot, const std::string& reason, std::uint64_t retained,
                     std::uint64_t released, bool json) {
  if (json) {
    return json_line({{"slot", slot.name},
                      {"reason", reason},
                      {"retained_bytes", retained},
                      {"released_bytes", released}});
  }
  return fmt::format(
      "drop slot \"{}\": {}; releases {} of WAL{}\n", slot.name, reason, readable_size(released),
      released < retained
          ? fmt::format(" (other slots keep the rest of its {})", readable_size(retained))
          : "");
}

/// A drop that cannot be printed still reaches the log.
void report_drop(const pg::Slot& slot, const std::string& reason, Retention& retention,
                 const PruneSettings& settings) {
  try {
    report::print(
        line_for(slot, reason, retention.of(slot), retention.remove(slot), settings.list.json));
  } catch (const Error&) {
    if (!settings.dry_run) log::warn("dropped replication slot \"{}\": {}", slot.name, reason);
    throw;
  }
}

}  // namespace

int prune(pg::Connector& connector, const PruneSettings& settings) {
  pg::Connection connection = connector.ordinary();
  pg::SlotList list = pg::list_slots(connection);
  const History history = settings.inactive_for && !list.knows_inactivity
                              ? update_history(list, settings, connection.waiter())
                              : History{};
  // Not in every run, because cron would send it as mail.
  const auto is_due = [&](const pg::Slot& slot) {
    return !reason_to_drop(slot, list, history, settings).empty();
  };
  if (settings.dry_run || std::ranges::any_of(list.slots, is_due))
    warn_of_idle_exclusions(list, settings.list.slots);
  Retention retention{list};
  // The oldest first, so that each line shows what its drop released.
  std::ranges::stable_sort(list.slots, std::greater{},
                           [&](const pg::Slot& slot) { return retention.of(slot); });

  int status = 0;
  bool any = false;
  for (const pg::Slot& slot : list.slots) {
    const std::string reason = reason_to_drop(slot, list, history, settings);
    if (reason.empty()) continue;
    try {
      if (!settings.dry_run && !pg::drop_if_unchanged(connection, slot)) {
        log::debug("leaving replication slot \"{}\", which has just been used or dropped",
                   slot.name);
        continue;
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::server) throw;
      report::log_error(error);
      status = exit_error;
      if (!connection.is_open()) connection = connector.ordinary();
      continue;
    }
    any = true;
    report_drop(slot, reason, retention, settings);
  }
  if (settings.dry_run)
    log::info("this was a dry run; {}", any ? "nothing was dropped" : "no slot would be dropped");
  return status;
}

}  // namespace walcat::slots
