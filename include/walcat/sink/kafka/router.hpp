#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "walcat/base/record.hpp"
#include "walcat/sink/kafka/client.hpp"
#include "walcat/sink/kafka/pending_records.hpp"

namespace walcat::sink::kafka {

/// Knows the topics of the tables in use. The client and the pending records must outlive it.
class Router {
 public:
  struct Target {
    Topic topic;
    std::string subject;  ///< For messages.
    /// The number of the target's last record, as PendingRecords::added counts.
    std::uint64_t last_record = 0;
  };

  Router(const Client& client, const PendingRecords& pending, std::string slot,
         std::optional<TopicTemplate> topic)
      : client_(client), pending_(pending), slot_(std::move(slot)), topic_(std::move(topic)) {}

  /// The target for the next record to be added to the pending ones. The result is valid until that
  /// record is retired.
  const Target& target(const Envelope* envelope);

 private:
  static constexpr std::size_t first_sweep = 10'000;

  Target make_target(const Envelope* envelope) const;
  void forget_idle_targets();

  const Client& client_;
  const PendingRecords& pending_;
  std::string slot_;
  std::optional<TopicTemplate> topic_;
  /// By schema and table, with a NUL between.
  std::map<std::string, Target> targets_;
  /// Idle targets are dropped once there are this many targets.
  std::size_t next_sweep_ = first_sweep;
  std::string name_;
};

}  // namespace walcat::sink::kafka
