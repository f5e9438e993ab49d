#pragma once

#include <map>
#include <string>
#include <vector>

#include "walcat/target/postgresql/details.hpp"
#include "walcat/target/postgresql/session.hpp"

namespace walcat::target::postgresql {

/// What the target has to be given before it can hold some tables.
struct Provision {
  Statements creations;
  /// New values of enums. A server lets a transaction use one only after it has been committed.
  std::vector<std::string> labels;
  /// New fields of composite types, and other changes to those fields.
  Statements new_fields;
  Statements changed_fields;
  /// What walcat cannot create.
  pg::Findings obstacles;
  /// For each schema in which the role may not create anything, the GRANT that it lacks.
  std::map<std::string, std::string> grants;
};

/// Compares the prerequisites with the target's catalog.
Provision plan_provision(Session& session, const std::vector<Prerequisite>& prerequisites);

}  // namespace walcat::target::postgresql
