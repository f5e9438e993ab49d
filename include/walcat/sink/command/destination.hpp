#pragma once

#include <memory>
#include <string>

#include "walcat/sink/command/settings.hpp"
#include "walcat/sink/destination.hpp"

namespace walcat::sink::command {

std::unique_ptr<Destination> destination(std::string slot, Settings settings);

}  // namespace walcat::sink::command
