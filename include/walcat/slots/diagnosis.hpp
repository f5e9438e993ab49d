#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walcat/base/slot_care.hpp"
#include "walcat/pg/connector.hpp"

namespace walcat::slots {

struct Finding {
  /// From the least grave. Only the last two change the exit status.
  enum class Level : std::uint8_t { not_checked, advice, warning, critical };

  Level level = Level::advice;
  std::string check;  ///< A name for scripts.
  std::string message;
  std::string cure;
};

struct Figure {
  std::string name;
  std::uint64_t value = 0;
  std::optional<std::uint64_t> warning;
  std::optional<std::uint64_t> critical;
};

struct Diagnosis {
  std::vector<Finding> findings;
  std::vector<Figure> figures;
};

/// Whether the server, the role and the slot are fit to stream. It changes nothing.
Diagnosis diagnose(pg::Connector& connector, const CheckSettings& settings);

}  // namespace walcat::slots
