#pragma once

#include "walcat/target/database.hpp"
#include "walcat/target/postgresql/session.hpp"
#include "walcat/target/postgresql/store.hpp"

namespace walcat::target::postgresql {

/// As Database::examine. It runs a transaction of its own.
Examination examine_target(Session& session, Store& store, SourceConnection& source,
                           Database::Tables tables, bool replaces_rows);

}  // namespace walcat::target::postgresql
