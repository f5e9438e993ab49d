#pragma once

#include "walcat/snapshot/reader.hpp"
#include "walcat/stream/delivery.hpp"
#include "walcat/stream/pipeline.hpp"

namespace walcat::stream {

/// Brings a snapshot's rows through a pipeline into the sink.
class SnapshotCopy {
 public:
  SnapshotCopy(snapshot::Reader& reader, change::Selector& selector, Delivery& delivery,
               const StreamSettings& settings, Waiter& waiter)
      : reader_(reader),
        selector_(selector),
        delivery_(delivery),
        settings_(settings),
        waiter_(waiter) {}

  // The steps, in their order. `position` is where the stream begins.

  /// If a transaction's output is of no use before its end, the rows go as several.
  void write_rows(const Route& route, Lsn position);
  /// If marks are final, it returns once the destination has taken everything.
  void write_end(Lsn position);
  /// Returns once it is all durable.
  void mark(Lsn position);

 private:
  /// Lets the sink work, and waits for it or for `other`. Throws on a stop signal.
  void tend_and_wait(const Watch& other);
  bool has_room();

  snapshot::Reader& reader_;
  change::Selector& selector_;
  Delivery& delivery_;
  const StreamSettings& settings_;
  Waiter& waiter_;
};

}  // namespace walcat::stream
