#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "walcat/base/descriptor.hpp"

namespace walcat {

/// A command under /bin/sh. It has a session of its own, so a terminal's Ctrl-C does not reach it.
/// It gets no descriptor but those in its settings, and no blocked or ignored signal.
class Child {
 public:
  /// In place of a descriptor in `Settings`, this stands for /dev/null.
  static constexpr int null_device = -1;

  struct Settings {
    std::string command;
    /// Variables that are added to walcat's own environment.
    std::map<std::string, std::string> environment;
    int input = null_device;
    int output = null_device;
    int errors = null_device;
    /// It becomes descriptor 3.
    std::optional<int> data;
  };

  /// Throws `refused` if the shell cannot be started.
  explicit Child(const Settings& settings);
  /// Unless `reap` was called, ends the command and all that it has started, within two seconds.
  ~Child();

  /// The shell's process ID, which is also the ID of its session.
  pid_t pid() const { return pid_; }
  /// Readable once the shell has ended.
  int fd() const { return handle_.get(); }
  /// Waits for the shell, and returns its status as waitpid() has it.
  int reap();

 private:
  pid_t pid_ = 0;
  Descriptor handle_;
};

/// Kills a child's session if walcat dies without running its destructors, as by SIGKILL. The guard
/// is a shell that reads a pipe from walcat, and acts at the end of file.
class OrphanGuard {
 public:
  OrphanGuard();

  /// Guards this session instead of the previous one. 0 guards none.
  void watch(pid_t session) const;

 private:
  PipeEnds pipe_;
  Child shell_;
};

}  // namespace walcat
