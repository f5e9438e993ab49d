#include "walcat/app/monitor.hpp"

#include "walcat/base/error.hpp"
#include "walcat/pg/client/wal_end.hpp"
#include "walcat/report/metrics/server.hpp"
#include "walcat/report/progress.hpp"

namespace walcat::app {

Monitor::Monitor([[maybe_unused]] const std::string& slot, const cli::StreamSettings& settings) {
  if (!settings.monitoring.metrics_address.empty()) {
#ifdef WALCAT_METRICS
    metrics_ = report::serve_metrics(settings.monitoring.metrics_address, slot, meter_);
#else
    throw Error{
        ErrorKind::refused,
        "--metrics-listen is not available: walcat was built without prometheus-cpp",
        "Install prometheus-cpp 1.0 or later and CivetWeb with their headers, and build again."};
#endif
  }
  const report::ProgressSettings progress{.wanted = settings.monitoring.progress,
                                          .has_end = settings.drain || settings.snapshot,
                                          .data_file = settings.file,
                                          .log_format = settings.monitoring.log_format};
  if (report::shows_progress(progress)) progress_ = report::show_progress(meter_, progress);
}

void Monitor::follow(const pg::Connector& connector) {
  if (!watched()) return;
  wal_end_poller_ = std::jthread{pg::poll_wal_end, connector.ordinary_parameters(),
                                 [this](Lsn end) { meter_.note_wal_end(end, Clock::now()); }};
}

}  // namespace walcat::app
