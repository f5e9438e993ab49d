#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/pg/catalog/findings.hpp"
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
  pg::Findings findings;
  std::vector<Figure> figures;
};

/// Whether the server, the role and the slot are fit to stream. It changes nothing there.
Diagnosis diagnose(pg::Connector& connector, const CheckSettings& settings,
                   plugin::Registry plugins);

}  // namespace walcat::slots
