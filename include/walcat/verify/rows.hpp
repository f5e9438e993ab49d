#pragma once

#include <span>

#include "walcat/verify/comparison.hpp"

namespace walcat::verify {

/// Gives the comparison the rows of both sides, for each check without an obstacle. A table that
/// cannot be read gets one. The source's connection has to be in its snapshot.
void add_rows(std::span<Check> checks, pg::Connection& source, target::Reader& target,
              Comparison& comparison);

}  // namespace walcat::verify
