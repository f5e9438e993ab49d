#include "walcat/sink/kafka/transaction_end.hpp"

#include "walcat/base/clock.hpp"
#include "walcat/sink/kafka/failure.hpp"

namespace walcat::sink::kafka {
namespace {

std::optional<Error> end_transaction(const std::stop_token& stop, rd_kafka_t* handle,
                                     TransactionEnd::Kind kind) {
  // A call that has timed out goes on where it was when it is made again.
  constexpr int slice_ms = 250;
  const bool commits = kind == TransactionEnd::Kind::commit;
  for (;;) {
    const CallError error{
        (commits ? rd_kafka_commit_transaction : rd_kafka_abort_transaction)(handle, slice_ms)};
    if (!error) return std::nullopt;
    if (rd_kafka_error_is_retriable(error.get()) == 0 || stop.stop_requested()) {
      return producer_failure(rd_kafka_error_code(error.get()), "end a Kafka transaction",
                              rd_kafka_error_string(error.get()));
    }
  }
}

}  // namespace

TransactionEnd::TransactionEnd(const Client& client, Kind kind) {
  std::promise<std::optional<Error>> promise;
  failure_ = promise.get_future();
  thread_ = std::jthread{
      [&client, kind, promise = std::move(promise)](const std::stop_token& stop) mutable {
        promise.set_value(end_transaction(stop, client.handle(), kind));
        client.notifier().notify();
      }};
}

bool TransactionEnd::done() const {
  return failure_.wait_for(Duration::zero()) == std::future_status::ready;
}

}  // namespace walcat::sink::kafka
