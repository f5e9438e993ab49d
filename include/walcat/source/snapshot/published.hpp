#pragma once

#include <vector>

#include "walcat/source/snapshot/selection.hpp"

namespace walcat::source::snapshot {

/// Gives the server the last word on tables that are about to be read: it drops those that the
/// server does not publish, and sets the columns and the row filter of the others. It waits for
/// locks on these tables only.
std::vector<Selected> as_published(pg::Connection& connection, std::vector<Selected> tables);

}  // namespace walcat::source::snapshot
