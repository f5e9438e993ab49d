#pragma once

#include <string_view>

#include "walcat/pg/client/connection.hpp"
#include "walcat/plugin/plugin.hpp"

// Works around a fault of servers 18.0 to 18.6. When a rolled-back transaction outgrows
// logical_decoding_work_mem, the server drops its changes, and wrongly marks its subtransactions as
// streamed. Later it tells the plugin to abort them: the "stray aborts". pgoutput passes those on,
// test_decoding crashes the server, and a plugin that cannot stream fails.
namespace walcat::pg {

inline constexpr std::string_view stray_aborts_hint =
    "PostgreSQL 18.0 to 18.6 have a fault with large transactions that have a savepoint and are "
    "rolled back. Update the server, or leave debug_logical_replication_streaming to walcat.";

bool suffers_from_stray_aborts(int server_version, const plugin::Plugin& plugin);

/// Makes this session spill every change to disk at once. Only in that mode does the server not
/// check whether a transaction was rolled back. Any role may do this. If the connection's own
/// options set debug_logical_replication_streaming, it changes nothing and returns false.
bool avoid_stray_aborts(Connection& connection);
/// Calls `avoid_stray_aborts` if the server has the fault, whatever the plugin. While a slot is
/// being created, pgoutput crashes too, because it has not set up its cache.
bool protect_creation(Connection& connection);
/// Undoes `avoid_stray_aborts` or `protect_creation`, after either has returned true.
void allow_stray_aborts(Connection& connection);

}  // namespace walcat::pg
