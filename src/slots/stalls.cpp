#include "walcat/slots/stalls.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/timeouts.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/client/connector.hpp"

namespace walcat::slots {
namespace {

// The application name is this sign, a space, and the seconds. The slot's own name may not fit.
std::string stall_sign(const std::string& slot) {
  return fmt::format("walcat_stalled_{:08x}", extend_crc(0, slot));
}

constexpr const char* signs_query = R"(
  SELECT split_part(application_name, ' ', 1) AS sign,
         split_part(application_name, ' ', 2) AS seconds
  FROM pg_stat_activity WHERE application_name ~ '^walcat_stalled_')";

}  // namespace

void show_stall(const std::stop_token& stop, const pg::Parameters& parameters,
                const std::string& slot, Instant since) {
  using namespace std::chrono_literals;
  Waiter waiter{stop};
  std::optional<pg::Connection> connection;
  for (bool has_warned = false; !waiter.stop_requested();) {
    pg::Parameters named = parameters;
    named.keywords.emplace_back(
        "application_name", fmt::format("{} {}", stall_sign(slot), (Clock::now() - since) / 1s));
    try {
      connection = pg::open_helper_connection(named, waiter);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) return;
      // A smart shutdown lets no new connection in, and waits for the old one.
      const bool was_shown = std::exchange(connection, std::nullopt).has_value();
      if (was_shown) continue;  // The old one may also have used up the role's limit.
      if (!std::exchange(has_warned, true))
        log::warn("--check cannot see that the output has stalled: {}", printable(error.what()));
    }
    waiter.wait({.deadline = Clock::now() + timeouts::scaled(10s)});
  }
}

void check_stalls(pg::Connection& connection, const pg::SlotList& list,
                  const CheckSettings& settings, Diagnosis& diagnosis) {
  using enum pg::Finding::Level;
  const pg::Result rows = connection.query(signs_query, "look for stalled feeds");
  std::map<std::string, std::int32_t> seconds;
  for (int row = 0; row < rows.rows(); ++row) {
    std::int32_t& longest = seconds[rows.value("sign", row)];
    longest = std::max(longest, parse_number<std::int32_t>(rows.value("seconds", row)).value_or(0));
  }
  for (const pg::Slot& slot : list.slots) {
    const auto found = seconds.find(stall_sign(slot.name));
    if (found == seconds.end() || !settings.is_about(slot.name)) continue;
    diagnosis.findings.push_back(
        {settings.slot ? critical : warning, "output",
         fmt::format("the output of replication slot \"{}\" has taken nothing for at least {}",
                     slot.name, readable_duration(std::chrono::seconds{found->second})),
         "See the log of the walcat that reads the slot. If its output is only slow, raise its "
         "--stall-timeout."});
  }
}

}  // namespace walcat::slots
