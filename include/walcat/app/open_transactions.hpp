#pragma once

#include <memory>

#include "walcat/app/context.hpp"
#include "walcat/app/decode_plan.hpp"
#include "walcat/app/server_audit.hpp"
#include "walcat/base/clock.hpp"
#include "walcat/base/error.hpp"

namespace walcat::app {

/// Decides whether a connection has large transactions streamed while they are open.
class OpenTransactions {
 public:
  explicit OpenTransactions(const Context& context);

  /// For a new connection. If it is to stream them, changes the options and returns the
  /// reassembler, which is valid until the next call of either function.
  plugin::Reassembler* begin(const DecodePlan& plan, plugin::Options& options);
  /// Frees what the connection has kept. Returns whether its failure, if any, is cured by going on
  /// without streaming.
  bool end(const Error* failure);

  /// When a connection that does not stream them should make way for one that does.
  Instant next_try() const { return next_try_; }

 private:
  const Context& context_;
  /// 0 if they are never streamed.
  std::uint64_t room_;
  /// `never` unless streaming has failed.
  Instant next_try_ = never;
  std::optional<ServerAudit> audit_;
  std::unique_ptr<plugin::Reassembler> reassembler_;
};

}  // namespace walcat::app
