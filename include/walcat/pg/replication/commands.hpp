#pragma once

#include <string>
#include <string_view>

#include "walcat/base/lsn.hpp"
#include "walcat/pg/replication/slot_settings.hpp"
#include "walcat/plugin/options.hpp"

// The text of replication commands. Server versions are as in server_version_num.
namespace walcat::pg {

/// Leaves out what the server is too old for.
std::string create_slot_command(std::string_view slot, const SlotSettings& settings,
                                int server_version);
std::string enable_failover_command(std::string_view slot);
std::string drop_slot_command(std::string_view slot);
std::string start_replication_command(std::string_view slot, Lsn start,
                                      const plugin::Options& options, int server_version = 0);

}  // namespace walcat::pg
