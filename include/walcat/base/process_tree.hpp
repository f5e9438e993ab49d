#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace walcat {

/// All processes that /proc shows.
std::vector<pid_t> list_processes();
/// Our parent, its parent and so on, as far as /proc shows them.
std::set<pid_t> list_ancestors();

/// The processes of a session and their descendants. A process group would not do, because
/// timeout(1) and shells with job control make groups of their own.
class ProcessTree {
 public:
  /// The leader must not be reaped while this lives.
  explicit ProcessTree(pid_t leader) : leader_(leader), sessions_{leader} {}

  /// Sends the signal, which may be 0, to each that is alive. Returns whether there was any.
  bool signal(int number);

 private:
  pid_t leader_;
  /// Also those that descendants have begun, which could not be found once their parents are gone.
  std::set<pid_t> sessions_;
};

}  // namespace walcat
