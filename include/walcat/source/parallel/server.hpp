#pragma once

#include <string>

#include "walcat/pg/client/connection.hpp"
#include "walcat/source/parallel/range_planner.hpp"
#include "walcat/source/parallel/settings.hpp"

// What the jobs ask of a server, apart from decoding.
namespace walcat::source::parallel {

/// How many jobs fit, if some slots and connections are to stay free for others.
struct Capacity {
  std::size_t by_slots = 0;
  std::size_t by_connections = 0;
  /// In bytes: the server's own limit, or ours if that is lower.
  std::uint64_t temp_file_limit = 0;
};

Capacity find_capacity(pg::Connection& connection);

/// A query for a slot's backlog, as far as it may be decoded now.
std::string backlog_query(const pg::Connection& connection, const std::string& slot,
                          bool waits_for_standbys);
Range backlog_in(const pg::Result& row);
Range measure_backlog(pg::Connection& connection, const std::string& slot, bool waits_for_standbys);

/// Opens a connection that has a process of the server to itself, and decodes as the replication
/// connection would.
pg::Connection open_job_connection(const Settings& settings, Waiter& waiter);

/// The name of a job's temporary slot. `lead` is the process that holds the lead slot.
std::string job_slot_name(const std::string& slot, int lead, std::size_t number);

/// For jobs whose connections have been closed or lost. Returns when their slots are gone.
void remove_job_slots(pg::Connection& connection, const std::string& slot, int lead);

}  // namespace walcat::source::parallel
