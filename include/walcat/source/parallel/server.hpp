#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/client/parameters.hpp"
#include "walcat/pg/client/session.hpp"
#include "walcat/plugin/options.hpp"
#include "walcat/source/parallel/range_planner.hpp"

// What the jobs ask of a server, apart from decoding.
namespace walcat::source::parallel {

/// What the jobs decode, and how.
struct Settings {
  std::size_t jobs = 0;
  pg::Parameters parameters;
  /// The settings that make a job's session decode as the replication connection would.
  pg::session::Settings session;
  /// The limit of a job's temporary files, in bytes.
  std::uint64_t temp_file_limit = 0;

  std::string slot;
  /// The slot's confirmed_flush_lsn. If that turns out to differ, someone else is reading the slot.
  Lsn confirmed;
  /// The slot is a failover slot, and may not pass the standbys in synchronized_standby_slots.
  bool waits_for_standbys = false;
  /// Every option must have a value, because the SQL functions take options in pairs.
  plugin::Options options;
  bool requires_publications = false;

  Lsn begin;
  /// No range goes beyond this; 0/0 if there is no such limit.
  Lsn limit;
};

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

/// Opens a connection that does not share its backend through a pooler, and that decodes as the
/// replication connection would.
pg::Connection open_job_connection(const Settings& settings, Waiter& waiter);

/// The name of a job's temporary slot. `lead` is the process that holds the lead slot.
std::string job_slot_name(const std::string& slot, int lead, std::size_t number);

/// Waits until the slots of jobs whose connections were closed or lost are gone, and terminates
/// their backends if necessary.
void remove_job_slots(pg::Connection& connection, const std::string& slot, int lead);

}  // namespace walcat::source::parallel
