#pragma once

#include "walcat/change/context.hpp"
#include "walcat/change/table.hpp"

namespace walcat::change {

/// Gives the shown columns of the user's own types their `structure`. SchemaCache::require_types
/// has to come first.
void add_structures(Table& table, const Moment& moment, const Context& context,
                    Annotation& annotation);

}  // namespace walcat::change
