#include "walcat/kafka/plain_sink.hpp"

namespace walcat::kafka {

void PlainSink::mark(Lsn position) {
  // After a rewind, marks that are on their way are beyond this one.
  rewound_ = rewound_ || position < marked_;
  marked_ = position;
  producer_->mark(position);
}

sink::State PlainSink::poll() {
  producer_->serve();
  const bool waiting = producer_->awaits_answers() && !halted_;
  rewound_ = rewound_ && waiting;
  const Lsn safe = producer_->acknowledged_mark();
  outage_.observe(waiting, producer_->acknowledged_records(), producer_->client());
  std::optional<Error> failure = producer_->failure();
  // Without a transaction nothing is rolled back, and the failure may mean that records were lost.
  if (failure && failure->kind() == ErrorKind::rolled_back)
    failure = Error{ErrorKind::rejected, failure->what()};
  return {.accepted = safe,
          .durable = safe,
          .progress = producer_->acknowledged_records(),
          .undelivered = waiting,
          .syncing = waiting && (safe < synced_to_ || rewound_),
          .failure = std::move(failure)};
}

Watch PlainSink::watch() const {
  Watch watch = producer_->watch();
  watch.deadline = std::min(watch.deadline, outage_.deadline());
  return watch;
}

}  // namespace walcat::kafka
