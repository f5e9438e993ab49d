#pragma once

#include <memory>
#include <string>
#include <thread>

#include "walcat/cli/stream_settings.hpp"
#include "walcat/engine/settings.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/report/meter.hpp"

namespace walcat::app {

/// The meter of a run, and whatever shows it: the progress line and the metrics.
class Monitor {
 public:
  Monitor(const std::string& slot, const cli::StreamSettings& settings,
          const pg::Connector& connector);

  report::Meter& meter() { return meter_; }
  /// Whether anything shows the meter.
  bool watched() const { return metrics_ || progress_.joinable(); }
  /// From now on, measures the lag against the server that the connector has last reached.
  void follow();
  /// Shows a destination's failures and stalls to the meter, and a stall also to the server, for
  /// --check. A stall lasts from one sink to the next, and while none can be opened.
  void observe(const engine::Activity& activity);

 private:
  bool has_stalled() const;

  const std::string& slot_;
  const cli::StreamSettings& settings_;
  const pg::Connector& connector_;
  report::Meter meter_;
  std::shared_ptr<void> metrics_;
  std::jthread progress_;
  std::jthread wal_end_poller_;

  report::OutputStats stats_;
  Instant waiting_since_ = never;
  std::uint64_t failures_in_a_row_ = 0;
  std::jthread sign_;
};

}  // namespace walcat::app
