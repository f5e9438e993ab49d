#pragma once

#include <string>

#include "walcat/sink/destination.hpp"

namespace walcat::sink {

/// Whether `path` names a pipe, or is "-" and standard output is a pipe or a stream socket.
bool is_pipe_like(const std::string& path);

/// For a path of which that holds.
Destination pipe_destination(const std::string& path);

}  // namespace walcat::sink
