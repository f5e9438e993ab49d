#pragma once

#include <string>

#include "walcat/cli/options.hpp"

namespace walcat::cli {

/// The first rule on combining options that the arguments break; empty if there is none.
std::string broken_rule(const Arguments& given);

}  // namespace walcat::cli
