#pragma once

#include <functional>
#include <memory>
#include <string>

#include "walcat/sink/sink.hpp"

namespace walcat::sink {

/// How messages speak of a destination.
struct Description {
  /// Such as: file "out".
  std::string name;
  /// A hint that tells how to begin another stream.
  std::string how_to_begin_anew;
};

/// Where records go. It must outlive the sinks that it opens.
struct Destination {
  Description description;
  /// Throws `disconnected` if a later call may succeed. It is called again after `rolled_back`.
  std::function<std::unique_ptr<RecordSink>()> open;
  /// Throws if a sink could not begin to write. It changes nothing.
  std::function<void()> require_writable = [] {};
  /// Whether it is known to hold output that a new stream would follow.
  std::function<bool()> has_content = [] { return false; };
  /// Says what the lines of the next source will be like, before that source begins.
  std::function<void(const LineShapes&)> expect_lines = [](const LineShapes& /*shapes*/) {};
};

}  // namespace walcat::sink
