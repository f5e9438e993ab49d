#pragma once

#include <optional>
#include <string>

#include "walcat/base/settings.hpp"
#include "walcat/pg/connector.hpp"

namespace walcat::stream {

/// --create-slot, --start or both.
void create_and_stream(const std::string& slot, const OutputSettings& output,
                       const std::optional<SlotSettings>& new_slot,
                       const std::optional<StreamSettings>& settings, pg::Connector& connector,
                       Waiter& waiter);

}  // namespace walcat::stream
