#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace walcat {

/// All processes that /proc shows.
std::vector<pid_t> list_processes();
/// Our parent, its parent and so on, as far as /proc shows them.
std::set<pid_t> list_ancestors();

/// Ends the processes of a child's session and their descendants: with SIGTERM, and after at most a
/// second with SIGKILL. A process group would not do, because timeout(1) and shells with job
/// control make groups of their own. It also reaps the leader.
void end_session(pid_t leader);

}  // namespace walcat
