
#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/units.hpp"
#include "walcat/report/advice.hpp"
#include "walcat/slots/diagnosis.hpp"
#include "walcat/slots/state_file.hpp"

namespace walcat::slots {
namespace {

using FindingLevel = pg::Finding::Level;

constexpr const char* nobody_reads = "Nobody is reading it. Start its consumer, or drop it.";

template <typename Value>
std::optional<FindingLevel> level_for(Value value, std::optional<Value> warn,
                                      std::optional<Value> crit) {
  if (crit && value >= *crit) return FindingLevel::critical;
  return warn && value >= *warn ? std::optional{FindingLevel::warning} : std::nullopt;
}

std::optional<std::uint64_t> whole_seconds(std::optional<Duration> time) {
  if (!time) return std::nullopt;
  return *time / std::chrono::seconds{1};
}

}  // namespace

void check_retention(const pg::SlotList& list, const CheckSettings& settings,
                     Diagnosis& diagnosis) {
  std::uint64_t most = 0;
  for (const pg::Slot& slot : list.slots) {
    if (!settings.is_about(slot.name)) continue;
    const std::uint64_t retained = list.retained(slot).value_or(0);
    most = std::max(most, retained);
    if (const auto level = level_for(retained, settings.warn_retaining, settings.crit_retaining)) {
      diagnosis.findings.push_back({*level, "retained",
                                    fmt::format("replication slot \"{}\" retains {} of WAL",
                                                slot.name, readable_size(retained)),
                                    slot.active()
                                        ? "Its consumer is behind, or a long transaction is open."
                                        : nobody_reads});
    }
    if (!settings.slot && !slot.invalidation.empty()) {
      diagnosis.findings.push_back(
          {FindingLevel::warning, "invalidation",
           fmt::format("replication slot \"{}\" is invalidated", slot.name),
           report::advise({ErrorKind::slot_invalidated, "", Subject{slot.invalidation}}).hint});
    }
  }
  diagnosis.figures.push_back(
      {"retained_bytes", most, settings.warn_retaining, settings.crit_retaining});
}

void check_inactivity(const pg::SlotList& list, const CheckSettings& settings, Waiter& waiter,
                      Diagnosis& diagnosis) {
  const History history =
      list.knows_inactivity
          ? History{}
          : StateFile{settings.state_file}.record(list, false, waiter).value_or(History{});
  Duration longest{};
  for (const pg::Slot& slot : list.slots) {
    const bool is_copy = slot.synchronized && list.on_standby;
    if (!settings.is_about(slot.name) || !slot.logical || slot.active() || is_copy) continue;
    const std::optional<Duration> known = inactivity(slot, list, history);
    const Duration time = known.value_or(Duration{});
    longest = std::max(longest, time);
    const std::string inactive = fmt::format("replication slot \"{}\" is inactive", slot.name);
    if (const auto level = level_for(time, settings.warn_inactive, settings.crit_inactive)) {
      diagnosis.findings.push_back(
          {*level, "inactive",
           known ? fmt::format("{}, and has been for {}", inactive, readable_duration(time))
                 : inactive,
           nobody_reads});
    } else if (!known) {
      diagnosis.findings.push_back(
          {FindingLevel::advice, "inactive", inactive + ", and the server does not say since when",
           "walcat counts from the first check that finds it with changes to read."});
    }
  }
  diagnosis.figures.push_back({"inactive_seconds", whole_seconds(longest).value_or(0),
                               whole_seconds(settings.warn_inactive),
                               whole_seconds(settings.crit_inactive)});
}

}  // namespace walcat::slots
