#pragma once

#include <memory>
#include <string>

#include "walcat/report/meter.hpp"

namespace walcat::report {

/// Serves /metrics and /healthz on HOST:PORT, from threads of its own, for as long as the result
/// lives. Throws if it cannot listen.
std::shared_ptr<void> serve_metrics(const std::string& address, const std::string& slot,
                                    const Meter& meter);

}  // namespace walcat::report
