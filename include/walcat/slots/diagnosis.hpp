#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/catalog/slot.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/plugin/plugin.hpp"
#include "walcat/slots/settings.hpp"

namespace walcat::slots {

struct Figure {
  std::string name;
  std::uint64_t value = 0;
  std::optional<std::uint64_t> warning;
  std::optional<std::uint64_t> critical;
};

struct Diagnosis {
  /// The slot, if it exists.
  std::string subject = "the server";
  pg::Findings findings;
  std::vector<Figure> figures;
};

/// Whether the server, the role and the slot are fit to stream. It changes nothing there.
Diagnosis diagnose(pg::Connector& connector, const CheckSettings& settings,
                   plugin::Registry plugins);

// Parts of it. Each adds its findings and its figure, for the settings' slot or else for all slots.

void check_retention(const pg::SlotList& list, const CheckSettings& settings, Diagnosis& diagnosis);

/// For a server that does not know how long a slot has been inactive, it uses the state file.
void check_inactivity(const pg::SlotList& list, const CheckSettings& settings, Waiter& waiter,
                      Diagnosis& diagnosis);

}  // namespace walcat::slots
