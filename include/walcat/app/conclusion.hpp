#pragma once

#include <optional>

#include "walcat/cli/stream_settings.hpp"
#include "walcat/engine/engine.hpp"

namespace walcat::app {

/// Reports how a stream has ended, once its sink is closed. Throws if the run counts as failed.
void conclude(const cli::StreamSettings& settings, const engine::Progress& progress,
              std::optional<Error> failure, bool stopped);

}  // namespace walcat::app
