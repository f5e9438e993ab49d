#pragma once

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

/// Where the output goes. It must outlive the sinks that it opens.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  virtual Description description() const = 0;
  /// Throws `disconnected` if a later call may succeed. It is called again after `rolled_back`.
  virtual std::unique_ptr<Sink> open() = 0;

  /// Throws if a sink could not begin to write. It changes nothing.
  virtual void require_writable() const {}
  /// Whether it is known to hold output that a new stream would follow.
  virtual bool has_content() const { return false; }
};

}  // namespace walcat::sink
