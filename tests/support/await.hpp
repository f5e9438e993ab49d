#pragma once

#include <source_location>
#include <stdexcept>
#include <thread>

#include <fmt/core.h>

#include "walcat/base/clock.hpp"

namespace walcat::test {

using namespace std::chrono_literals;

/// Long enough for a sanitized build on a busy machine.
inline constexpr Duration patience = 40s;

/// Waits for the condition. Throws, and so fails the test, if it does not come.
template <std::predicate Condition>
void await(Condition condition, Duration limit = patience,
           std::source_location caller = std::source_location::current()) {
  for (const Instant deadline = Clock::now() + limit; !condition();
       std::this_thread::sleep_for(10ms)) {
    if (Clock::now() > deadline) {
      throw std::runtime_error{
          fmt::format("{}:{}: the condition did not come", caller.file_name(), caller.line())};
    }
  }
}

/// Whether the condition holds all through `time`, for showing that something does not happen.
template <std::predicate Condition>
bool holds_for(Duration time, Condition condition) {
  for (const Instant end = Clock::now() + time; Clock::now() < end;
       std::this_thread::sleep_for(20ms)) {
    if (!condition()) return false;
  }
  return true;
}

}  // namespace walcat::test
