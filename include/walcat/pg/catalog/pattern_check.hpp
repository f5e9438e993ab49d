#pragma once

#include "walcat/pg/catalog/survey.hpp"

namespace walcat::pg {

/// Warns of each pattern that matches nothing, or names that differ only in case. The former throws
/// `refused` if the filter is strict, for --key, and for an excluded column of a table that exists.
void check_patterns(const Survey& survey);

}  // namespace walcat::pg
