#pragma once

#include <optional>

#include "walcat/app/context.hpp"
#include "walcat/engine/engine.hpp"

namespace walcat::app {

/// Shuts the engine down after its stream, and says how the run has ended. Throws if it has failed,
/// which `failure` may say already.
void end_run(const Context& context, engine::Engine& engine, std::optional<Error> failure);

}  // namespace walcat::app
