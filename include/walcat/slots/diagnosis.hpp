#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/slot_care.hpp"
#include "walcat/pg/connector.hpp"
#include "walcat/pg/findings.hpp"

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

/// Whether the server, the role and the slot are fit to stream. It changes nothing.
Diagnosis diagnose(pg::Connector& connector, const CheckSettings& settings);

}  // namespace walcat::slots
