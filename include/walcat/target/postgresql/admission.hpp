#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "walcat/pg/catalog/findings.hpp"
#include "walcat/target/postgresql/layout.hpp"
#include "walcat/target/postgresql/session.hpp"
#include "walcat/target/postgresql/store.hpp"

// Whether walcat may write to a database, and to the tables that it finds there.
namespace walcat::target::postgresql {

/// Throws `refused` if the target is the source, is too old, or cannot be written.
void require_usable_target(Session& session, SourceConnection& source);

struct Admission {
  bool has_rows = false;
  /// A critical finding rules the table out.
  pg::Findings findings;
};

/// For tables that exist, and of which the feed has no record.
std::map<Name, Admission> admit(Session& session, Store& store, Layouts& layouts,
                                const std::vector<const Definition*>& tables, bool replaces_rows);

/// Finds the columns that could not hold the source's values as they are.
pg::Findings find_misfits(const Definition& table, const Layout& layout);

/// The name of one of these tables that has a trigger, a foreign key or a rule which an ordinary
/// session would set off; empty if none has.
std::string find_triggers(Session& session, const std::set<Oid>& tables);
/// Turns those off for the transaction.
inline constexpr const char* as_replica = "SET LOCAL session_replication_role = replica";
/// Runs `as_replica`. If the role may not, the result says which grant is missing.
pg::Findings silence_triggers(Session& session, const std::string& table);

}  // namespace walcat::target::postgresql
