#include "walcat/base/process_tree.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <thread>

#include "walcat/base/clock.hpp"
#include "walcat/base/text.hpp"

namespace walcat {
namespace {

struct ProcessEntry {
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
};

// /proc shows 0 or -1 as the group and session of a process that is just exiting. Those must never
// reach killpg(), to which 0 is our own group and 1 is every process.
bool may_be_signalled(const ProcessEntry& process) {
  return process.group > 1 && process.session > 1 && process.session != ::getsid(0);
}

/// Returns nothing if the process is gone, or is a zombie.
std::optional<ProcessEntry> read_process(pid_t pid) {
  std::string line;
  std::getline(std::ifstream{"/proc/" + std::to_string(pid) + "/stat"}, line, '\0');
  // The fields follow the program's name, which is in parentheses and may hold anything.
  std::istringstream fields{line.substr(line.rfind(')') + 1)};
  char state = 0;
  ProcessEntry entry;
  if (!(fields >> state >> entry.parent >> entry.group >> entry.session)) return std::nullopt;
  return state != 'Z' && state != 'X' ? std::optional{entry} : std::nullopt;
}

std::map<pid_t, ProcessEntry> living_in_other_sessions() {
  std::map<pid_t, ProcessEntry> processes;
  for (const pid_t pid : list_processes()) {
    if (const auto entry = read_process(pid); entry && may_be_signalled(*entry))
      processes[pid] = *entry;
  }
  return processes;
}

/// Sends the signal, which may be 0, to all processes in `sessions`, and returns whether any was
/// alive. First it adds to `sessions` those that descendants have started, because they can no
/// longer be traced once their parents are gone.
bool signal_sessions(pid_t leader, std::set<pid_t>& sessions, int number) {
  const auto processes = living_in_other_sessions();
  for (std::size_t known = 0; known != sessions.size();) {
    known = sessions.size();
    for (const auto& [pid, process] : processes) {
      const auto parent = processes.find(process.parent);
      if (parent != processes.end() && sessions.contains(parent->second.session))
        sessions.insert(process.session);
    }
  }
  // Signal whole groups, because a signal to a group cannot miss a process that is being forked.
  std::set<pid_t> groups;
  for (const auto& [pid, process] : processes) {
    if (sessions.contains(process.session)) groups.insert(process.group);
  }
  const bool any = !groups.empty();
  groups.insert(leader);
  for (const pid_t group : groups) ::killpg(group, number);
  return any;
}

}  // namespace

std::vector<pid_t> list_processes() {
  std::vector<pid_t> pids;
  std::error_code code;
  for (std::filesystem::directory_iterator at{"/proc", code}, end; at != end; at.increment(code)) {
    if (const auto pid = parse_number<pid_t>(at->path().filename().native())) pids.push_back(*pid);
  }
  return pids;
}

std::set<pid_t> list_ancestors() {
  std::set<pid_t> ancestors;
  for (pid_t pid = ::getppid(); pid > 0 && ancestors.insert(pid).second;)
    pid = read_process(pid).value_or(ProcessEntry{}).parent;
  return ancestors;
}

// The leader is reaped last, so that no other process can get its number meanwhile.
void end_session(pid_t leader) {
  using namespace std::chrono_literals;
  std::set sessions{leader};
  for (const int signal : {SIGTERM, SIGKILL}) {
    const Instant deadline = Clock::now() + 1s;
    for (int next = signal; signal_sessions(leader, sessions, next) && Clock::now() < deadline;) {
      // SIGKILL is repeated for a process that was being started.
      next = signal == SIGKILL ? SIGKILL : 0;
      std::this_thread::sleep_for(5ms);
    }
  }
  // A process in an uninterruptible wait must not hold us up.
  ::waitpid(leader, nullptr, WNOHANG);
}

}  // namespace walcat
