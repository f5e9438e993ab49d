#pragma once

#include <memory>
#include <string>
#include <thread>

#include "walcat/cli/stream_settings.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/report/meter.hpp"

namespace walcat::app {

/// The meter of a run, and whatever shows it: the progress line and the metrics.
class Monitor {
 public:
  Monitor(const std::string& slot, const cli::StreamSettings& settings);

  report::Meter& meter() { return meter_; }
  /// Whether anything shows the meter.
  bool watched() const { return metrics_ || progress_.joinable(); }
  /// From now on, measures the lag against the server that the connector has last reached.
  void follow(const pg::Connector& connector);

 private:
  report::Meter meter_;
  std::shared_ptr<void> metrics_;
  std::jthread progress_;
  std::jthread wal_end_poller_;
};

}  // namespace walcat::app
