#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "walcat/pg/catalog/publication.hpp"
#include "walcat/pg/catalog/survey.hpp"
#include "walcat/pg/client/parameters.hpp"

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

/// What the user means to do with the tables' existing rows.
struct Copying {
  bool snapshot = false;
  bool backfill = false;
  bool row_security = false;
};

/// Finds the rights that the role lacks for copying the wanted tables of the survey's publications,
/// or of the database if there are none. They are only advice unless a copy is meant.
Findings examine_rights(Connection& connection, const Survey& survey, const Copying& copying);

/// Warns of each pattern that matches nothing, or names that differ only in case. The former throws
/// `refused` if the filter is strict, for --key, and for an excluded column of a table that exists.
void check_patterns(const Survey& survey);

/// For the start of a run. Logs the findings, and throws `refused` for a critical finding.
void act_on(const Findings& findings);

// What a query shows of a published table, and the publication leaves out without having been told
// to.

/// Finds the wanted tables that inherit from a published one, and are not published themselves.
std::optional<Finding> find_unpublished_children(const Survey& survey);

/// Finds those tables, the children that cannot be published, and the generated columns that are
/// not sent.
Findings examine_omissions(const Survey& survey);

/// The stream has no sign of a new omission. So this runs on a thread, looks every few seconds, and
/// warns of each finding that is not among the `known`, which it keeps up to date.
void watch_for_omissions(const std::stop_token& stop, const Parameters& parameters,
                         const Publications& names, const change::FilterSettings& filter,
                         Findings& known);

}  // namespace walcat::pg
