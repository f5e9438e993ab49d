#pragma once

#include "support/fixture.hpp"
#include "walcat/pg/catalog/slot.hpp"

namespace walcat::test {

/// Has walcat take any backlog for large, and cut it at random into ranges of at most this size.
inline Launch with_ranges(Launch how, std::size_t most, unsigned seed = 1) {
  how.environment["WALCAT_TEST_RANGES"] = fmt::format("{},{}", most, seed);
  return how;
}

/// How many ranges a run with -v has begun.
inline std::size_t ranges_in(std::string_view log) { return count(log, " again) on slot "); }

/// Waits until a run with -v has begun to read its slot, with jobs or without.
inline void await_start(const Process& client) {
  await([&] {
    const std::string log = client.err();
    return contains(log, "starting log streaming") || ranges_in(log) > 0;
  });
}

/// Whether a walsender or jobs are reading the slot.
inline bool is_read(Cluster& server, const std::string& slot) {
  return server.active(slot) || server.active(pg::lead_slot_name(slot));
}

inline std::string job_slots(Cluster& server) {
  return server.sql("SELECT count(*) FROM pg_replication_slots WHERE slot_name ~ '^walcat_'");
}

}  // namespace walcat::test
