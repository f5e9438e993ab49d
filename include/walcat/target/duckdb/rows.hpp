#pragma once

#include "walcat/target/duckdb/draft.hpp"
#include "walcat/target/duckdb/session.hpp"
#include "walcat/target/effect.hpp"

namespace walcat::target::duckdb {

/// The draft has each of the definition's sent columns. One that cannot hold a value is widened to
/// text. Returns false if a row that has to be there is not.
[[nodiscard]] bool write_rows(Session& session, Draft& draft, const Definition& table,
                              const Effect& effect);

}  // namespace walcat::target::duckdb
