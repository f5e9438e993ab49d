#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "walcat/base/child.hpp"
#include "walcat/base/waiter.hpp"

namespace walcat {

struct ShellJob {
  Child::Settings child;
  /// Zero for none.
  Duration timeout{};
  /// If there is a reader, it gets what the command writes to this descriptor of `child`.
  int Child::Settings::* captured = nullptr;
  std::function<void(std::string_view)> reader;
  const OrphanGuard* guard = nullptr;
};

/// Runs the command to its end. Returns nothing if it exits with status 0, and otherwise what it
/// did instead, such as "exited with status 2". If it times out or the wait is interrupted, no
/// process of it is left.
std::string run_shell(ShellJob job, Waiter& waiter);

}  // namespace walcat
