#pragma once

#include <string>

#include "walcat/cli/options.hpp"

namespace walcat::cli {

/// The first of the given options that needs more of the server than the replication commands
/// which openGauss has too; empty if none does.
std::string option_needing_postgresql(const Arguments& given);

}  // namespace walcat::cli
