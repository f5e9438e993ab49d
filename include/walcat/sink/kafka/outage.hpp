#pragma once

#include <cstdint>
#include <utility>

#include "walcat/base/clock.hpp"
#include "walcat/sink/kafka/client.hpp"

namespace walcat::sink::kafka {

/// Logs when Kafka stops acknowledging our records, and when it resumes.
class OutageWatch {
 public:
  void observe(bool waiting, std::uint64_t progress, Client& client);
  /// When `observe` should be called again.
  Instant deadline() const { return ongoing_ ? never : warn_at_; }
  bool ongoing() const { return ongoing_; }

 private:
  std::uint64_t progress_ = 0;
  Instant warn_at_ = never;
  bool ongoing_ = false;
};

}  // namespace walcat::sink::kafka
