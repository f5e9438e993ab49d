#include "walcat/sink/kafka/at_least_once_sink.hpp"

namespace walcat::sink::kafka {

void AtLeastOnceSink::mark(Lsn position) {
  marked_records_ = producer_->pending().added();
  producer_->mark(position);
}

State AtLeastOnceSink::poll() {
  producer_->serve();
  const bool waiting = producer_->awaits_answers() && !halted_;

  const Lsn safe = producer_->pending().safe();
  outage_.observe(waiting, producer_->acknowledged_records(), producer_->client());
  std::optional<Error> failure = producer_->failure();
  // Without a transaction nothing is rolled back, and the failure may mean that records were lost.
  if (failure && failure->kind() == ErrorKind::rolled_back)
    failure = Error{ErrorKind::rejected, failure->what()};
  return {.accepted = safe,
          .durable = safe,
          .progress = producer_->acknowledged_records(),
          .undelivered = waiting,
          .syncing = waiting && producer_->pending().retired() < synced_records_,
          .failure = std::move(failure)};
}

Watch AtLeastOnceSink::watch() const {
  Watch watch = producer_->watch();
  watch.deadline = std::min(watch.deadline, outage_.deadline());
  return watch;
}

}  // namespace walcat::sink::kafka
