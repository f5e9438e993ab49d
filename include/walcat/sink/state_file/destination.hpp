#pragma once

#include <memory>
#include <string>

#include "walcat/sink/destination.hpp"

namespace walcat::sink {

/// Adds a file for the resume point to a destination that cannot store one. Its `open` throws
/// `refused` if that file is damaged, belongs to another slot, or cannot be written.
std::unique_ptr<Destination> with_state_file(std::unique_ptr<Destination> destination,
                                             std::string path, std::string slot);

}  // namespace walcat::sink
