#pragma once

#include <future>

#include "walcat/pg/client/query_worker.hpp"
#include "walcat/plugin/reassembler.hpp"

namespace walcat::app {

/// Asks on a thread of its own, over a connection that lasts for one question.
class ServerAudit final : public plugin::Audit {
 public:
  ServerAudit(pg::Parameters parameters, std::string slot)
      : parameters_(std::move(parameters)), slot_(std::move(slot)) {}

  void ask(catalog::Streamed transaction) override;
  bool has_passed() override;
  Watch watch() const override { return {.fd = answered_.fd()}; }

 private:
  pg::Parameters parameters_;
  std::string slot_;
  Notifier answered_;
  std::future<std::string> answer_;
  std::optional<pg::QueryWorker> worker_;
};

}  // namespace walcat::app
