#pragma once

#include "walcat/pg/catalog/findings.hpp"
#include "walcat/target/alteration.hpp"
#include "walcat/target/duckdb/draft.hpp"
#include "walcat/target/duckdb/drafts.hpp"

namespace walcat::target::duckdb {

/// Finds what keeps DuckDB from having a table with these columns.
pg::Findings find_bad_columns(const Definition& table);
/// Finds what keeps a new table from having the name. `except` is as in Drafts::find_namesake.
pg::Findings find_bad_name(Drafts& drafts, const Name& name, const Name& except = {});
/// Finds the user's own columns in which new rows would get NULL, and not the default.
pg::Findings find_own_defaults(const Definition& table, const Draft& draft);
/// Finds those too, and the columns that could not hold the source's values as they are.
pg::Findings find_misfits(const Definition& table, const Draft& draft);

/// A new table with the definition's columns.
Draft draft_of(Session& session, const Name& name, const Definition& table);

/// As Database::alter.
void alter(Session& session, Draft& draft, Alteration& alteration, bool replaces_rows);

/// Gives a complete new copy what the table has of the user's: further columns, and text in place
/// of other types.
void inherit(Draft& copy, const Draft& old, const Definition& table);

}  // namespace walcat::target::duckdb
