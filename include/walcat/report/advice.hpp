#pragma once

#include <cstdint>
#include <string>

#include "walcat/base/error.hpp"

namespace walcat::report {

inline constexpr int exit_gap = 3;

enum class Retry : std::uint8_t {
  never,
  /// It cannot succeed. Only pg_recvlogical's command lines still retry, as the original does.
  futile,
  with_same_sink,
  with_new_sink,
};

struct Advice {
  Retry retry = Retry::never;
  int exit_status = exit_error;
  std::string hint;

  /// Whether the engine and its sink may be used for another try.
  bool keeps_sink() const { return retry == Retry::with_same_sink || retry == Retry::futile; }
};

/// The one place that decides what follows from an error.
Advice advise(const Error& error);

}  // namespace walcat::report
