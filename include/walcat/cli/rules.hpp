#pragma once

#include "walcat/cli/options.hpp"

namespace walcat::cli {

/// The first rule on combining options that the arguments break; null if there is none.
const char* complaint(const Arguments& given);

}  // namespace walcat::cli
