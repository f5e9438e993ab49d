#pragma once

#include <future>

#include "walcat/pg/client/query_worker.hpp"
#include "walcat/plugin/reassembler.hpp"

namespace walcat::app {

/// Asks on a thread of its own, over a connection that lasts for one question.
class ServerCommitLog final : public plugin::CommitLog {
 public:
  explicit ServerCommitLog(pg::Parameters parameters) : parameters_(std::move(parameters)) {}

  void ask(const plugin::XidSet& xids) override;
  std::optional<bool> take() override;
  Watch watch() const override { return {.fd = answered_.fd()}; }

 private:
  pg::Parameters parameters_;
  Notifier answered_;
  std::future<bool> answer_;
  std::optional<pg::QueryWorker> worker_;
};

}  // namespace walcat::app
