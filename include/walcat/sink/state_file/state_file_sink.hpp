#pragma once

#include <functional>
#include <memory>
#include <string>

#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// Adds a file for the resume point to a sink that cannot store one. The file is read before
/// `open_inner` is called. Throws `refused` if it is damaged, belongs to another slot, or cannot be
/// written.
std::unique_ptr<Sink> with_state_file(const std::function<std::unique_ptr<Sink>()>& open_inner,
                                      const std::string& path, const std::string& slot);

}  // namespace walcat::sink
