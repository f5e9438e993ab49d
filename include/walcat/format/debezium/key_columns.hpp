#pragma once

#include <vector>

#include "walcat/change/context.hpp"
#include "walcat/change/table.hpp"
#include "walcat/format/debezium/options.hpp"

namespace walcat::format::debezium {

using Columns = std::vector<const change::Column*>;

/// Reports those of message.key.columns that name no column in the catalog.
void check_key_patterns(const Options& options, const change::Context& context);

/// The columns of the key that Debezium chooses, in its order: those of message.key.columns, or
/// else of the primary key, or else of a unique index.
Columns key_columns(const change::Table& table, const Options& options,
                    const change::Context& context);

}  // namespace walcat::format::debezium
