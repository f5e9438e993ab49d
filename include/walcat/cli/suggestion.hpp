#pragma once

#include <string>
#include <string_view>

#include "walcat/cli/option.hpp"

namespace walcat::cli {

/// Names the long options that `word` was most likely meant to be, each after `dashes`. Empty if
/// none is near. `word` may have dashes and a value.
std::string hint_for_unknown(const Options& declared, std::string_view word,
                             std::string_view dashes);

}  // namespace walcat::cli
