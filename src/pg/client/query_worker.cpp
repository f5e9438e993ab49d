#include "walcat/pg/client/query_worker.hpp"

#include "walcat/pg/client/connector.hpp"

namespace walcat::pg {
namespace {

constexpr std::chrono::seconds longest_connection{10};

}  // namespace

Connection& QueryWorker::connection() {
  if (connection_) return *connection_;
  Connection& opened = connection_.emplace(open_helper_connection(parameters_, waiter()));
  opened_ = Clock::now();
  opened.use_server_encoding();
  return opened;
}

void QueryWorker::renew() {
  if (connection_ &&
      (Clock::now() > opened_ + longest_connection || connection_->bytes_waiting() > 0))
    disconnect();
}

}  // namespace walcat::pg
