#pragma once

#include <vector>

#include "walcat/cli/option.hpp"

namespace walcat::cli {

/// The action of a command, and the options that count for it.
struct Selection {
  Action action = Action::none;
  /// Some may not belong to the action, and then have to be refused.
  std::vector<GivenOption> options;
  /// The options are borrowed from a feed that stores a state, which this action does not read.
  bool lacks_feeds_state = false;

  /// The last use of the option; null if there is none.
  const GivenOption* find(std::string_view name) const;
};

/// An options file serves every action, and so does a command line with --to. This leaves out what
/// they have for other actions than the one that is asked for.
Selection select_options(std::vector<GivenOption> given);

}  // namespace walcat::cli
