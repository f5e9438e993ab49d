#include "walcat/base/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <vector>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/owned.hpp"
#include "walcat/base/process_tree.hpp"

namespace walcat {
namespace {

// In /proc/PID/stat, the program's name is followed by the state, parent, group and session.
constexpr const char* guard_script = R"sh(: walcat guards its commands
while read -r line; do session=$line; done
[ "${session:-0}" != 0 ] || exit
kill -s KILL -- "-$session"
for file in /proc/[0-9]*/stat; do
  read -r line <"$file" && set -- ${line##*) } && [ "$4" = "$session" ] && kill -s KILL -- "-$3"
done)sh";

std::vector<std::string> environment_with(const std::map<std::string, std::string>& added) {
  std::vector<std::string> entries;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-bounds-pointer-arithmetic): it ends at a null
  for (char* const* next = environ; *next != nullptr; ++next) {
    const std::string entry = *next;
    if (!added.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
  }
  for (const auto& [name, value] : added) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

Error spawn_error(int code) { return os_error(ErrorKind::refused, code, "could not run /bin/sh"); }

void check_spawning(int code) {
  if (code != 0) throw spawn_error(code);
}

pid_t spawn_shell(const Child::Settings& settings) {
  posix_spawn_file_actions_t actions{};
  check_spawning(::posix_spawn_file_actions_init(&actions));
  const OnExit destroy{[&] { ::posix_spawn_file_actions_destroy(&actions); }};
  for (int to = 0; const int from : {settings.input, settings.output, settings.errors}) {
    check_spawning(from == Child::null_device
                       ? ::posix_spawn_file_actions_addopen(&actions, to, "/dev/null", O_RDWR, 0)
                       : ::posix_spawn_file_actions_adddup2(&actions, from, to));
    ++to;
  }
  const int last = settings.data ? STDERR_FILENO + 1 : STDERR_FILENO;
  if (settings.data)
    check_spawning(::posix_spawn_file_actions_adddup2(&actions, *settings.data, last));
  // Libraries open sockets on other threads, and not all of them with O_CLOEXEC from the start.
  check_spawning(::posix_spawn_file_actions_addclosefrom_np(&actions, last + 1));

  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  sigset_t signals{};
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  // sigfillset() would leave out glibc's own two signals, which the child would then ignore.
  std::memset(&signals, 0xFF, sizeof signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> words{"sh", "-c", "--", settings.command};
  std::vector<std::string> environment = environment_with(settings.environment);
  pid_t pid = 0;
  const int code =
      ::posix_spawn(&pid, "/bin/sh", &actions, &attributes, null_terminated(words).data(),
                    null_terminated(environment).data());
  ::posix_spawnattr_destroy(&attributes);
  check_spawning(code);
  return pid;
}

}  // namespace

Child::Child(const Settings& settings)
    : pid_(spawn_shell(settings)), handle_(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0))) {
  if (handle_) return;
  const int code = errno;
  end_session(pid_);
  throw spawn_error(code);
}

Child::~Child() {
  if (pid_ != 0) end_session(pid_);
}

int Child::reap() {
  int status = -1;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return status;
}

OrphanGuard::OrphanGuard() : shell_({.command = guard_script, .input = pipe_.read_end.get()}) {
  pipe_.read_end = {};
}

// If someone has killed the guard, there is no harm in going on without it.
void OrphanGuard::watch(pid_t session) const { ::dprintf(pipe_.write_end.get(), "%d\n", session); }

}  // namespace walcat
