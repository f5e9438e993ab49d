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
  /// If `reader` is set, it gets what the command writes to this descriptor of `child`.
  int Child::Settings::* captured = nullptr;
  std::function<void(std::string_view)> reader;
  const OrphanGuard* guard = nullptr;
};

/// Runs the command to its end. Returns an empty string if it exits with status 0, and otherwise
/// the failure, such as "exited with status 2". If the command times out or the wait is
/// interrupted, all of the command's processes are ended.
std::string run_shell(ShellJob job, Waiter& waiter);

}  // namespace walcat
