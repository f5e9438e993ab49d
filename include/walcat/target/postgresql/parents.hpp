#pragma once

#include <string>
#include <vector>

#include "walcat/target/postgresql/details.hpp"
#include "walcat/target/postgresql/layout.hpp"

// The statements that put a partition which is published by itself under its ancestors. `table` is
// its name in SQL.
namespace walcat::target::postgresql {

/// The ancestors are not published, so any that is missing is made in the partition's image.
Statements ancestors_creation(const Details& details, const std::string& table);
/// One for each link, from the root down. They suit tables that have just been created.
std::vector<std::string> plain_attachments(const Details& details, const std::string& table);
/// Makes the links that are missing, and mends those that are wrong.
std::string attachment(const Details& details, const std::string& table, Fitting fitting);
/// For each level that has none. The query returns a row for each that it creates.
std::string default_partitions_creation(const Layout& layout);

std::string detachment(const Layout& layout);

}  // namespace walcat::target::postgresql
