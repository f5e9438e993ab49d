#include "support/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

double in_seconds(timeval time) {
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
}

/// Null if we may run servers ourselves.
const passwd* server_user() {
  if (::geteuid() != 0) return nullptr;
  const passwd* user = ::getpwnam("postgres");
  if (user == nullptr) throw std::runtime_error{"there is no user postgres to run servers as"};
  return user;
}

Words environment_with(Environment variables) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-bounds-pointer-arithmetic): it ends at a null pointer
  for (const char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const auto equals = text.find('=');
    if (!text.starts_with("PG")) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  Words entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(Words command, const Launch& launch, const TempDir& folder) {
  write_file(folder / "in", launch.input);
  const Descriptor in{::open((folder / "in").c_str(), O_RDONLY | O_CLOEXEC)};
  const Descriptor out{::open((folder / "out").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  const Descriptor err{::open((folder / "err").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  Environment variables = launch.environment;
  variables.emplace("HOME", "/nonexistent");
  variables.emplace("LC_ALL", "C");
  Words environment = environment_with(std::move(variables));
  const auto argv = pointers_to(command);
  const auto envp = pointers_to(environment);
  const passwd* user = launch.as_server_user ? server_user() : nullptr;

  const pid_t pid = ::fork();
  if (pid < 0) throw std::runtime_error{"cannot fork"};
  if (pid > 0) return pid;

  ::setsid();
  ::dup2(in.get(), STDIN_FILENO);
  ::dup2(launch.output >= 0 ? launch.output : out.get(), STDOUT_FILENO);
  ::dup2(err.get(), STDERR_FILENO);
  for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGPIPE}) {
    static_cast<void>(std::signal(number, SIG_DFL));
  }
  if (user != nullptr &&
      (::chdir("/") != 0 || ::setgid(user->pw_gid) != 0 || ::setuid(user->pw_uid) != 0)) {
    ::_exit(126);
  }
  ::prctl(PR_SET_PDEATHSIG, launch.as_server_user ? SIGQUIT : SIGKILL);
  if (launch.prepare) launch.prepare();
  ::execvpe(argv.front(), argv.data(), envp.data());
  ::_exit(127);
}

}  // namespace

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstdout: " << outcome.out.substr(0, 2000)
                << "\nstderr: " << outcome.err.substr(0, 4000);
}

Process::Process(const Words& command, const Launch& launch)
    : pid_(spawn(command, launch, folder_)) {}

Process::~Process() {
  if (!running()) return;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

bool Process::running() {
  int status = 0;
  if (!status_ && ::wait4(pid_, &status, WNOHANG, &usage_) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

void Process::await_message(std::string_view text, std::size_t times) {
  for (const Instant deadline = Clock::now() + patience;; std::this_thread::sleep_for(10ms)) {
    const bool hopeless = !running() || Clock::now() > deadline;
    if (count(err(), text) >= times) return;
    if (hopeless) throw std::runtime_error{fmt::format("no \"{}\" in:\n{}", text, err())};
  }
}

void Process::signal(int number) {
  if (running()) ::kill(pid_, number);
}

Outcome Process::wait(Duration limit) {
  // It becomes readable when the process ends. Without it, poll() only sleeps.
  const Descriptor handle{running() ? static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)) : -1};
  pollfd ended{.fd = handle.get(), .events = POLLIN};
  for (const Instant deadline = Clock::now() + limit; running();
       ::poll(&ended, 1, handle ? 100 : 2)) {
    if (Clock::now() > deadline) throw std::runtime_error{"still running, having said:\n" + err()};
  }
  return {.status = status_.value_or(-1), .out = out(), .err = err()};
}

Outcome Process::stop(int signal_number) {
  signal(signal_number);
  return wait();
}

double Process::user_seconds() const { return in_seconds(usage_.ru_utime); }

double Process::cpu_seconds() const { return user_seconds() + in_seconds(usage_.ru_stime); }

long Process::status_field(std::string_view name, bool all_threads) const {
  const std::string label = fmt::format("\n{}:", name);
  long sum = 0;
  for (const auto& task : std::filesystem::directory_iterator{fmt::format("/proc/{}/task", pid_)}) {
    const std::string status = read_file(task.path() / "status");
    const auto at = status.find(label);
    if (at != std::string::npos) sum += std::stol(status.substr(at + label.size()));
    if (!all_threads) break;
  }
  return sum;
}

Outcome run(const Words& command, const Launch& launch) { return Process{command, launch}.wait(); }

std::string must_run(const Words& command, const Launch& launch) {
  const Outcome outcome = run(command, launch);
  if (outcome.status != 0) {
    throw std::runtime_error{
        fmt::format("{} exited with {}:\n{}", command.front(), outcome.status, outcome.err)};
  }
  return outcome.out;
}

void give_to_server_user(const std::string& path) {
  const passwd* user = server_user();
  if (user != nullptr && ::chown(path.c_str(), user->pw_uid, user->pw_gid) != 0) {
    throw std::runtime_error{"cannot change the owner of " + path};
  }
}

std::string Pipe::read(std::size_t size, Duration limit) const {
  return read_from(read_end.get(), size, limit);
}

std::size_t Pipe::unread() const {
  int size = 0;
  ::ioctl(read_end.get(), FIONREAD, &size);
  return static_cast<std::size_t>(size);
}

std::string read_from(int fd, std::size_t size, Duration limit) {
  std::string text;
  std::array<char, 65536> buffer{};
  for (const Instant deadline = Clock::now() + limit; text.size() < size;) {
    pollfd readable{.fd = fd, .events = POLLIN};
    if (::poll(&readable, 1, 10) <= 0) {
      if (Clock::now() > deadline) break;
      continue;
    }
    const ssize_t got = ::read(fd, buffer.data(), std::min(buffer.size(), size - text.size()));
    if (got <= 0) break;
    text.append(buffer.data(), static_cast<std::size_t>(got));
  }
  return text;
}

}  // namespace walcat::test
