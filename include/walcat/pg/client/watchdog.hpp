#pragma once

#include <future>
#include <string>
#include <thread>

#include "walcat/base/clock.hpp"
#include "walcat/pg/client/parameters.hpp"

namespace walcat::pg {

/// Notices a lost connection where TCP does not, as behind a frozen proxy, but keeps waiting for a
/// server that is only busy. After a long silence it probes: it opens another connection, and looks
/// for the first connection's process in pg_stat_activity.
class Watchdog {
 public:
  /// `parameters` lead to the server on which `pid` serves the connection.
  Watchdog(Parameters parameters, int pid);

  /// The server has sent something, or has just been given a command.
  void note_contact() { contact_ = true; }
  bool has_noted_contact() const { return contact_; }

  /// Call it while waiting for the server. Throws `disconnected` once the connection is lost.
  void check(Instant now);
  /// When `check` should be called again.
  Instant deadline() const { return next_check_; }

 private:
  struct Verdict {
    bool lost = false;
    std::string reason;
    bool let_in = true;
  };

  static Verdict probe(const std::stop_token& stop, const Parameters& parameters, int pid);
  void start_probe();
  void conclude(const Verdict& verdict, Instant now);

  Parameters parameters_;
  int pid_;
  bool contact_ = true;
  bool warned_ = false;
  Instant silent_since_;
  Instant next_check_;
  std::future<Verdict> verdict_;
  std::jthread prober_;
};

}  // namespace walcat::pg
