#pragma once

#include <string>

#include "walcat/cli/options.hpp"

namespace walcat::cli {

struct Violation {
  std::string message;
  std::string hint;
};

/// The first rule on combining options that the arguments break; without a message if there is
/// none.
Violation broken_rule(const Arguments& given);

}  // namespace walcat::cli
