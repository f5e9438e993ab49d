#pragma once

#include <string_view>

#include "walcat/pg/client/connection.hpp"
#include "walcat/plugin/plugin.hpp"

// From 18.0 to 18.6, the server drops the changes of a rolled-back transaction that outgrows
// logical_decoding_work_mem. It thereby marks the subtransactions as streamed, and later tells the
// plugin to abort them. pgoutput passes that on, test_decoding crashes the server, and a plugin
// that cannot stream fails.
namespace walcat::pg {

inline constexpr std::string_view stray_aborts_hint =
    "PostgreSQL 18.0 to 18.6 have a fault with large transactions that have a savepoint and are "
    "rolled back. Update the server, or leave debug_logical_replication_streaming to walcat.";

bool suffers_from_stray_aborts(int server_version, const plugin::Plugin& plugin);

/// Has this session spill every change to disk at once, the only mode in which the server does not
/// look whether its transaction was rolled back. A value in the connection's own options is
/// left alone. Any role may do this. Returns whether it changed the setting.
bool avoid_stray_aborts(Connection& connection);
/// Does that if the server has the fault, for any plugin. While a slot is being created, pgoutput
/// crashes too, because it has not set up its cache.
bool protect_creation(Connection& connection);
/// For a session whose setting one of these has changed.
void allow_stray_aborts(Connection& connection);

}  // namespace walcat::pg
