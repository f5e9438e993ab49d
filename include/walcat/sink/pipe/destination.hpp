#pragma once

#include <memory>
#include <string>

#include "walcat/sink/destination.hpp"

namespace walcat::sink {

/// `path` names a pipe, or is "-" if standard output is one.
std::unique_ptr<Destination> pipe_destination(std::string path);

}  // namespace walcat::sink
