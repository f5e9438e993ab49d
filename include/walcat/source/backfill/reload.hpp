#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walcat/base/pattern_set.hpp"
#include "walcat/change/change.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/plugin/plugin.hpp"

namespace walcat::source::backfill {

// --reload travels in the stream, as a transactional logical message.

/// Parses a value of --reload. The result is empty if the value is invalid.
PatternSet reload_patterns(const std::string& text);

/// The patterns, if the message is a request to this slot's reader.
std::optional<std::vector<std::string>> read_reload(const change::Message& message,
                                                    const std::string& slot);

/// Throws `refused` if nobody could obey the request.
void send_reload(pg::Connection& connection, const std::string& slot,
                 const std::vector<std::string>& patterns, plugin::Registry find_plugin);

}  // namespace walcat::source::backfill
