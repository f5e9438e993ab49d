#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "walcat/pg/catalog/publication.hpp"
#include "walcat/pg/catalog/survey.hpp"
#include "walcat/pg/client/parameters.hpp"

// Finds what is wrong with a set-up, both for --check and at the start of a run. Nothing here takes
// a lock on a user's table.
namespace walcat::pg {

struct Finding {
  /// In ascending order of severity. A critical finding rules streaming out.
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

/// Finds the tables on which the publications make UPDATE or DELETE fail, and the key columns that
/// are not sent. With `read_together`, also finds publications that are empty or conflict.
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

/// Finds the privileges that the role lacks for copying the wanted tables of the publications, or
/// of the database if there are none. The findings are only advice unless a copy is requested.
Findings examine_rights(Connection& connection, const Survey& survey, const Copying& copying);

/// Warns of each pattern that matches nothing, or matches names that differ only in case. A pattern
/// that matches nothing throws `refused` under --strict, for --key, and for --exclude-column if the
/// pattern's table exists.
void check_patterns(const Survey& survey);

/// Each pattern of --mask that matches nothing is a critical finding.
Findings find_unmatched_masks(const Survey& survey);

/// For the start of a run. Logs the findings, and throws `refused` for a critical finding.
void act_on(const Findings& findings);

// Omissions: rows and columns that a SELECT on a published table shows, but that the publication
// leaves out although the user has not asked for that.

/// Finds the wanted tables that inherit from a published one, and are not published themselves.
std::optional<Finding> find_unpublished_children(const Survey& survey);

/// Finds those tables too, and also children that cannot be published and generated columns that
/// are not sent.
Findings examine_omissions(const Survey& survey);

/// Checks for omissions every few seconds, because the stream gives no sign of a new one. Warns of
/// each finding that is not in `known`, and keeps `known` up to date. It runs on its own thread.
void watch_for_omissions(const std::stop_token& stop, const Parameters& parameters,
                         const Publications& names, const change::FilterSettings& filter,
                         Findings& known);

}  // namespace walcat::pg
