#pragma once

#include "walcat/change/context.hpp"

namespace walcat::change {

/// Gives the shown columns of the user's own types their `structure`, and returns whether any has
/// fields. The catalog must know their types. With `is_today`, the values are from after its look.
bool add_structures(Table& table, bool is_today, const Context& context);

}  // namespace walcat::change
