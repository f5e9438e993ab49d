#pragma once

#include <string>

#include "walcat/cli/arguments.hpp"
#include "walcat/cli/selection.hpp"

namespace walcat::cli {

struct Violation {
  std::string message;
  std::string hint;
};

/// The first rule on combining options that the command breaks; without a message if there is none.
Violation broken_rule(const Selection& selection, const Arguments& given);

/// The first of the given options that needs more of the server than the replication commands
/// which openGauss has too; empty if none does.
std::string option_needing_postgresql(const Arguments& given);

}  // namespace walcat::cli
