#pragma once

#include <string>

#include "walcat/target/database.hpp"
#include "walcat/target/settings.hpp"

namespace walcat::target::postgresql {

/// Throws if the URL is malformed. Call it before any thread starts.
DatabaseOpener opener(const Settings& settings, const std::string& slot);

/// For messages: the URL without its user, password and parameters.
std::string public_part(const std::string& url);

}  // namespace walcat::target::postgresql
