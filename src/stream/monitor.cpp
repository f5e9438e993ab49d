#include "walcat/stream/monitor.hpp"

#include "walcat/base/error.hpp"
#include "walcat/metrics/server.hpp"
#include "walcat/pg/lookout.hpp"
#include "walcat/report/progress.hpp"

namespace walcat::stream {

Monitor::Monitor([[maybe_unused]] const std::string& slot, const StreamSettings& settings) {
  if (!settings.watching.metrics_address.empty()) {
#ifdef WALCAT_METRICS
    metrics_ = metrics::serve(settings.watching.metrics_address, slot, meter_);
#else
    throw Error{ErrorKind::refused,
                "--metrics-listen is not available: walcat was built without prometheus-cpp",
                "Install prometheus-cpp 1.0 or later with its headers, and build again."};
#endif
  }
  if (report::shows_progress(settings)) progress_ = report::show_progress(meter_, settings);
}

void Monitor::follow(const pg::Connector& connector) {
  if (!watched()) return;
  lookout_ = pg::look_out(connector.ordinary_parameters(),
                          [this](Lsn end) { meter_.note_wal_end(end, Clock::now()); });
}

}  // namespace walcat::stream
