#pragma once

#include <string>

#include "walcat/base/error.hpp"

namespace walcat::report {

inline constexpr int exit_gap = 3;

struct Advice {
  bool retry = false;  ///< Whether a stream tries again.
  /// A retry cannot succeed. Only pg_recvlogical's command lines still retry, as the original does.
  bool futile = false;
  int exit_status = exit_error;
  std::string hint;
};

/// The one place that decides what follows from an error.
Advice advise(const Error& error);

}  // namespace walcat::report
