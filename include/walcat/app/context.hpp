#pragma once

#include <optional>
#include <string>

#include "walcat/app/monitor.hpp"
#include "walcat/app/preflight.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/cli/stream_settings.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/sink/destination.hpp"
#include "walcat/source/replication/resume_planner.hpp"

namespace walcat::app {

/// What lasts as long as a --start does.
struct Context {
  const std::string& slot;
  const std::optional<pg::SlotSettings>& new_slot;
  const cli::StreamSettings& settings;
  Preflight& preflight;
  Monitor& monitor;
  pg::Connector& connector;
  Waiter& waiter;
};

inline source::ResumeSettings resume_settings(const cli::StreamSettings& settings,
                                              const sink::Description& destination) {
  return {.start = settings.start,
          .exactly_once = settings.exactly_once,
          .accepted_gap = settings.accepted_gap,
          .destination = destination.name,
          .how_to_begin_anew = destination.how_to_begin_anew};
}

}  // namespace walcat::app
