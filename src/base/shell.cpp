#include "walcat/base/shell.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/owned.hpp"

namespace walcat {
namespace {

std::string describe_status(int status) {
  if (WIFSIGNALED(status))
    return fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                       ::strsignal(WTERMSIG(status)));
  return status == 0 ? "" : fmt::format("exited with status {}", WEXITSTATUS(status));
}

bool is_readable(int fd) { return readiness(fd, POLLIN) != 0; }

/// Gives the job's reader up to 64 kB of output, and closes the pipe at the end of file.
void read_output(Descriptor& pipe, const ShellJob& job) {
  if (!is_readable(pipe.get())) return;
  std::string bytes(std::size_t{64} << 10U, '\0');
  const ssize_t size = ::read(pipe.get(), bytes.data(), bytes.size());
  if (size > 0) job.reader({bytes.data(), static_cast<std::size_t>(size)});
  if (size == 0) pipe = {};
}

}  // namespace

std::string run_shell(ShellJob job, Waiter& waiter) {
  Descriptor output;
  const auto guard = [&](pid_t session) {
    if (job.guard != nullptr) job.guard->watch(session);
  };
  const OnExit release{[&] { guard(0); }};
  std::optional<Child> child;
  if (job.reader) {
    PipeEnds pipe;
    job.child.*job.captured = pipe.write_end.get();
    child.emplace(job.child);
    output = std::move(pipe.read_end);
  } else {
    child.emplace(job.child);
  }
  guard(child->pid());

  // The job ends when the shell exits, even if a background process keeps the pipe open.
  for (const Instant deadline = expiry(waiter.now(), job.timeout);;) {
    waiter.wait(std::array{Watch{.fd = child->fd(), .deadline = deadline}, Watch{output.get()}});
    const bool has_ended = is_readable(child->fd());
    read_output(output, job);
    if (has_ended) return describe_status(child->reap());
    if (waiter.out_of_time()) throw Error{ErrorKind::interrupted, "interrupted"};
    if (waiter.now() >= deadline)
      return fmt::format("timed out after {:g}s",
                         std::chrono::duration<double>{job.timeout}.count());
  }
}

}  // namespace walcat
