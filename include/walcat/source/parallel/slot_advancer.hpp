#pragma once

#include <string>

#include "walcat/pg/client/connection.hpp"

namespace walcat::source::parallel {

/// Advances the real slot while no walsender holds it, and checks each second whether someone else
/// has taken it. If so, or if the slot cannot be advanced, a call throws `jobs_failed`.
class SlotAdvancer {
 public:
  /// `connection` must be the replication connection, because a temporary slot belongs to it.
  SlotAdvancer(pg::Connection& connection, std::string slot, Lsn confirmed)
      : connection_(connection), slot_(std::move(slot)), confirmed_(confirmed) {}

  void set_target(Lsn position) { target_ = std::max(target_, position); }
  /// Does what is due, without waiting. Returns whether the server has answered.
  bool poll();
  /// When `poll` should be called again.
  Instant deadline() const { return next_poll_; }
  /// Waits until the slot is at the target.
  void finish(Instant deadline);

 private:
  void ask();
  void take(const pg::Result& row);

  pg::Connection& connection_;
  std::string slot_;
  Lsn confirmed_;
  Lsn target_;
  bool is_asking_ = false;
  Instant next_poll_ = at_once;
};

}  // namespace walcat::source::parallel
