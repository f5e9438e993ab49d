#pragma once

#include <string>

#include "walcat/sink/destination.hpp"

namespace walcat::sink {

/// Whether `path` names a pipe, or is "-" and standard output is a pipe or a stream socket.
bool is_pipe_like(const std::string& path);

/// `is_pipe_like` must hold for the path.
Destination pipe_destination(const std::string& path);

}  // namespace walcat::sink
