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
  /// What makes a job's session decode as the replication connection would.
  pg::session::Settings session;
  /// The limit of a job's temporary files, in bytes.
  std::uint64_t temp_file_limit = 0;

  std::string slot;
  /// Where the slot is. If it turns out to be elsewhere, someone else is reading it.
  Lsn confirmed;
  /// The slot may not pass the standbys that it fails over to.
  bool waits_for_standbys = false;
  /// Each has a value.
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

/// Opens a connection that has a process of the server to itself, and decodes as the replication
/// connection would.
pg::Connection open_job_connection(const Settings& settings, Waiter& waiter);

/// The name of a job's temporary slot. `lead` is the process that holds the lead slot.
std::string job_slot_name(const std::string& slot, int lead, std::size_t number);

/// For jobs whose connections have been closed or lost. Returns when their slots are gone.
void remove_job_slots(pg::Connection& connection, const std::string& slot, int lead);

}  // namespace walcat::source::parallel
