#pragma once

#include <optional>
#include <utility>

#include "walcat/base/error.hpp"
#include "walcat/base/worker.hpp"
#include "walcat/change/moment.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/source/backfill/awaited.hpp"
#include "walcat/source/backfill/bound.hpp"

namespace walcat::source::backfill {

/// An ordinary connection for the jobs of one worker, which opens it when a job needs it.
class Session {
 public:
  Session(pg::Parameters parameters, const Notifier& finished)
      : parameters_(std::move(parameters)), worker_(finished) {}

  /// A job that fails leaves no connection, and so no transaction, behind.
  template <std::invocable<Session&> Job>
  auto submit(Job job) {
    return worker_.submit([this, job = std::move(job)](Waiter& waiter) {
      waiter_ = &waiter;
      try {
        return job(*this);
      } catch (const Error&) {
        disconnect();
        throw;
      }
    });
  }

  // Only for the jobs.

  pg::Connection& connection();
  void disconnect() { connection_.reset(); }
  /// Replaces a connection that the server has closed, or that is old: a smart shutdown waits for
  /// every ordinary connection.
  void renew();
  const pg::Parameters& parameters() const { return parameters_; }
  Waiter& waiter() const { return *waiter_; }

  Bound read_bound(Lsn passed) { return bounds_.read(connection(), passed); }
  /// Waits briefly until new snapshots see the transactions as finished. Returns one that they do
  /// not, or else 0.
  change::Xid await_visibility(const Awaited& awaited);

 private:
  pg::Parameters parameters_;
  Waiter* waiter_ = nullptr;
  std::optional<pg::Connection> connection_;
  Instant opened_;
  BoundReader bounds_;
  Worker worker_;
};

/// Why a read has to wait.
std::string not_visible_yet(change::Xid xid);

}  // namespace walcat::source::backfill
