#include "walcat/sink/kafka/transaction_end.hpp"

#include "walcat/base/clock.hpp"
#include "walcat/sink/kafka/failure.hpp"

namespace walcat::sink::kafka {

std::optional<Error> end_transaction(const Client& client, TransactionEnd end, Waiter& waiter) {
  // A call that has timed out goes on where it was when it is made again.
  constexpr int slice_ms = 250;
  const bool commits = end == TransactionEnd::commit;
  for (;;) {
    const CallError error{(commits ? rd_kafka_commit_transaction : rd_kafka_abort_transaction)(
        client.handle(), slice_ms)};
    if (!error) return std::nullopt;
    waiter.wait({.deadline = at_once});  // Only a wait hears the request to stop.
    if (rd_kafka_error_is_retriable(error.get()) == 0 || waiter.stop_requested()) {
      return producer_failure(rd_kafka_error_code(error.get()), "end a Kafka transaction",
                              rd_kafka_error_string(error.get()));
    }
  }
}

}  // namespace walcat::sink::kafka
