#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "support/await.hpp"
#include "support/files.hpp"
#include "walcat/base/descriptor.hpp"

namespace walcat::test {

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

Words operator+(Words left, const Words& right);

struct Launch {
  /// Added to ours, from which the PG... variables are removed.
  Environment environment;
  std::string input;
  /// The descriptor for standard output; it is captured if there is none.
  int output = -1;
  /// As the user postgres, if we are root.
  bool as_server_user = false;
  /// Runs in the child just before the program.
  std::function<void()> prepare;
};

struct Outcome {
  int status = 0;  ///< As a shell reports it: 128 + the signal, if one ended the process.
  std::string out;
  std::string err;

  bool operator==(const Outcome&) const = default;
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// A child without a controlling terminal. It does not outlive this object, or us.
class Process {
 public:
  explicit Process(const Words& command, const Launch& launch = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  std::string out() const { return read_file(folder_ / "out"); }
  std::string err() const { return read_file(folder_ / "err"); }
  /// Waits until standard error has said `text` that many times.
  void await_message(std::string_view text, std::size_t times = 1);

  void signal(int number);
  /// Throws if the process has not ended within the limit.
  Outcome wait(Duration limit = patience);
  Outcome stop(int signal_number = SIGTERM);
  /// User and system time, once it has ended.
  double cpu_seconds() const;
  /// Without the time in the kernel.
  double user_seconds() const;
  /// A number from /proc/PID/status, such as "VmHWM", summed over the threads if asked.
  long status_field(std::string_view name, bool all_threads = false) const;

 private:
  TempDir folder_;
  pid_t pid_;
  std::optional<int> status_;
  rusage usage_{};
};

Outcome run(const Words& command, const Launch& launch = {});
/// Throws unless the command succeeds.
std::string must_run(const Words& command, const Launch& launch = {});

/// Gives the file to the user that servers run as.
void give_to_server_user(const std::string& path);

struct Pipe : PipeEnds {
  /// What arrives before `size` bytes have, the pipe ends, or `limit` passes.
  std::string read(std::size_t size = std::string::npos, Duration limit = patience) const;
  std::size_t unread() const;
};

/// Reads like Pipe::read from any descriptor.
std::string read_from(int fd, std::size_t size, Duration limit = patience);

}  // namespace walcat::test
