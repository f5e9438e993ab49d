#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "walcat/base/descriptor.hpp"

namespace walcat {

/// A command under /bin/sh. It has a session of its own, so a terminal's Ctrl-C does not reach it.
/// It gets no descriptor but the standard three, and no blocked or ignored signal.
class Child {
 public:
  /// For a standard descriptor that leads nowhere.
  static constexpr int null_device = -1;

  struct Settings {
    std::string command;
    /// Added to ours.
    std::map<std::string, std::string> environment;
    int input = null_device;
    int output = null_device;
    int errors = null_device;
  };

  /// Throws `refused` if the shell cannot be started.
  explicit Child(const Settings& settings);
  /// Unless it was reaped, ends the command and all that it has started, within two seconds.
  ~Child();

  /// It is also the number of its session.
  pid_t pid() const { return pid_; }
  /// Readable once the shell has ended.
  int fd() const { return handle_.get(); }
  /// Waits for the shell, and returns its status as waitpid() has it.
  int reap();

 private:
  pid_t pid_ = 0;
  Descriptor handle_;
};

/// Kills a child's session if walcat dies without its destructors, as by SIGKILL. It is a
/// shell that waits for the end of a pipe from us.
class OrphanGuard {
 public:
  OrphanGuard();

  /// In place of the session before; 0 for none.
  void watch(pid_t session) const;

 private:
  PipeEnds pipe_;
  Child shell_;
};

}  // namespace walcat
