#pragma once

#include <memory>
#include <string>

#include "walcat/target/duckdb/site.hpp"
#include "walcat/target/reader.hpp"
#include "walcat/target/settings.hpp"

namespace walcat::target::duckdb {

/// It keeps a file's writer waiting for as long as it lives.
std::unique_ptr<Reader> make_reader(const Settings& settings, const std::string& slot,
                                    std::unique_ptr<Site> site, Waiter& waiter);

}  // namespace walcat::target::duckdb
