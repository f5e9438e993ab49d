#pragma once

#include "walcat/change/context.hpp"

namespace walcat::change {

/// Sets `structure` for the visible columns of user-defined types, and returns whether any contains
/// a composite. The catalog must know the types. `is_today` means that the values were read after
/// the catalog's last look.
bool add_structures(Table& table, bool is_today, const Context& context);

}  // namespace walcat::change
