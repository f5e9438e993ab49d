#pragma once

#include "walcat/pg/catalog/findings.hpp"

namespace walcat::pg {

/// What the user means to do with the tables' existing rows.
struct Copying {
  bool snapshot = false;
  bool backfill = false;
  bool row_security = false;
};

/// Finds the rights that the role lacks for copying the wanted tables of the survey's publications,
/// or of the database if there are none. They are only advice unless a copy is meant.
Findings examine_rights(Connection& connection, const Survey& survey, const Copying& copying);

}  // namespace walcat::pg
