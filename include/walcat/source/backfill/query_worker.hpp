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

/// A worker whose tasks share an ordinary connection, which is opened when a task needs it.
class QueryWorker {
 public:
  QueryWorker(pg::Parameters parameters, const Notifier& finished)
      : parameters_(std::move(parameters)), worker_(finished) {}

  /// A task that fails leaves no connection, and so no transaction, behind.
  template <std::invocable<QueryWorker&> Task>
  auto submit(Task task) {
    return worker_.submit([this, task = std::move(task)](Waiter& waiter) {
      waiter_ = &waiter;
      try {
        return task(*this);
      } catch (const Error&) {
        disconnect();
        throw;
      }
    });
  }

  // Only for the tasks.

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
