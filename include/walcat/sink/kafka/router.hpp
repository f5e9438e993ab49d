#pragma once

#include <map>
#include <optional>
#include <string>

#include "walcat/base/record.hpp"
#include "walcat/sink/kafka/client.hpp"

namespace walcat::sink::kafka {

/// Knows each table's topic. The client must outlive it.
class Router {
 public:
  struct Target {
    Topic topic;
    std::string subject;  ///< For messages.
  };

  Router(const Client& client, std::string slot, std::optional<TopicTemplate> topic)
      : client_(client), slot_(std::move(slot)), topic_(std::move(topic)) {}

  /// The result lasts as long as the router.
  const Target& target(const Envelope* envelope);

 private:
  const Client& client_;
  std::string slot_;
  std::optional<TopicTemplate> topic_;
  /// By schema and table, with a NUL between.
  std::map<std::string, Target> targets_;
  std::string name_;
};

}  // namespace walcat::sink::kafka
