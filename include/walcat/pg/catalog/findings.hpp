#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walcat/pg/catalog/survey.hpp"

// What is wrong with a set-up, for --check and for the start of a run alike. Nothing here takes a
// lock on a user's table.
namespace walcat::pg {

struct Finding {
  /// From the least grave. A critical one rules streaming out.
  enum class Level : std::uint8_t { not_checked, advice, warning, critical };

  Level level = Level::advice;
  std::string check;  ///< A name for scripts.
  std::string message;
  std::string hint;
  /// The user may want it this way, as for a table that only gets inserts. A run mentions such a
  /// finding only with --verbose.
  bool may_be_intended = false;
};

using Findings = std::vector<Finding>;

/// Finds the statements that would fail because of the publications, and the keys that they leave
/// out. With `read_together`, also finds publications that are empty or conflict.
Findings examine_publications(const Survey& survey, bool read_together);

/// Examines the tables that a plugin other than pgoutput would stream.
Findings examine_tables(const Survey& survey);

/// Examines a failover slot on a primary.
Findings examine_failover(Connection& connection, const std::string& slot);

/// For the start of a run. Logs the findings, and throws `refused` for a critical finding.
void act_on(const Findings& findings);

}  // namespace walcat::pg
