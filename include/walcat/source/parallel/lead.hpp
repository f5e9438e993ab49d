#pragma once

#include <memory>
#include <optional>

#include "walcat/source/parallel/job.hpp"

namespace walcat::source::parallel {

/// Starts the ranges. It has a temporary copy of the slot, which it advances from cut to cut
/// without decoding, and which each job copies in turn. All of its calls wait for the server.
class Lead {
 public:
  /// Throws if the slot has other jobs, or is not where the settings say.
  Lead(const Settings& settings, Waiter& waiter);

  /// The server's process that holds the lead slot.
  int pid() const { return PQbackendPID(connection_.handle()); }

  /// Advances to the beginning of the next range, if that is still to do.
  void prepare();
  /// Has a job that is done, or a new one in place of null, begin the next range. Returns null once
  /// the rest is the walsender's.
  std::unique_ptr<Job> start(std::unique_ptr<Job> job);

 private:
  void advance();

  const Settings& settings_;
  pg::Connection connection_;
  RangePlanner planner_;
  /// From the lead slot to the end of what can be decoded.
  Range backlog_;
  Lsn next_begin_;
  std::size_t jobs_opened_ = 0;
  bool has_ended_ = false;
};

}  // namespace walcat::source::parallel
