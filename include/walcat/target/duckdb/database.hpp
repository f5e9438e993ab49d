#pragma once

#include <string>

#include "walcat/target/driver.hpp"
#include "walcat/target/settings.hpp"

namespace walcat::target::duckdb {

/// For a DuckDB file or a DuckLake. Throws if the address is malformed. Call it before any thread
/// starts.
Driver driver(const Settings& settings, const std::string& slot);

}  // namespace walcat::target::duckdb
