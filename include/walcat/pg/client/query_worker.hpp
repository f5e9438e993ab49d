#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include "walcat/base/error.hpp"
#include "walcat/base/worker.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/pg/client/parameters.hpp"

namespace walcat::pg {

/// A worker whose tasks share an ordinary connection in the server's encoding, which is opened when
/// a task needs it.
class QueryWorker {
 public:
  QueryWorker(Parameters parameters, const Notifier& finished)
      : parameters_(std::move(parameters)), worker_(finished) {}

  /// A task that fails leaves no connection, and so no transaction, behind.
  template <std::invocable<QueryWorker&> Task>
  auto submit(Task task) {
    return worker_.submit([this, task = std::move(task)](Waiter& waiter) mutable {
      waiter_ = &waiter;
      try {
        return task(*this);
      } catch (const Error&) {
        disconnect();
        throw;
      }
    });
  }

  // Only the tasks, on the worker's thread, may call the following functions.

  Connection& connection();
  bool is_connected() const { return connection_.has_value(); }
  void disconnect() { connection_.reset(); }
  /// Drops the connection if the server has closed it, or if it is old. A connection must not stay
  /// for long, because a smart shutdown waits for every ordinary connection.
  void renew();

  const Parameters& parameters() const { return parameters_; }
  Waiter& waiter() const { return *waiter_; }

 private:
  Parameters parameters_;
  Waiter* waiter_ = nullptr;
  std::optional<Connection> connection_;
  Instant opened_;
  Worker worker_;
};

}  // namespace walcat::pg
