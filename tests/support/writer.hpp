#pragma once

#include <stop_token>
#include <string>

namespace walcat::test {

/// Commits small, large and half rolled back transactions on the table t, through any outage.
void write_until(const std::stop_token& stop, const std::string& conninfo, unsigned seed);

}  // namespace walcat::test
