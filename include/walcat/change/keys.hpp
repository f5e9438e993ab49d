#pragma once

#include "walcat/change/context.hpp"
#include "walcat/change/table.hpp"
#include "walcat/change/table_history.hpp"

namespace walcat::change {

/// Sets `in_primary_key` from the catalog, as the key was at the moment. `history` may be null, and
/// the columns must have their numbers.
void mark_primary_key(Table& table, const TableHistory* history, const Moment& moment,
                      const Context& context, Annotation& annotation);

/// Whether `mark_key` needs more than the stream says.
bool key_needs_catalog(const Table& table);
/// Sets `in_key` and `has_key`. Under REPLICA IDENTITY FULL it needs `mark_primary_key` first.
void mark_key(Table& table, const TableHistory* history, const Moment& moment,
              const Context& context, Annotation& annotation);

}  // namespace walcat::change
