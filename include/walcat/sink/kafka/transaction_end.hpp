#pragma once

#include <future>
#include <optional>
#include <thread>

#include "walcat/base/error.hpp"
#include "walcat/sink/kafka/client.hpp"

namespace walcat::sink::kafka {

/// Commits or aborts the client's transaction on a thread of its own, because those calls block.
/// It fires the client's notifier when it is done. Destroying it gives up within a moment.
class TransactionEnd {
 public:
  enum class Kind : std::uint8_t { commit, abort };

  TransactionEnd(const Client& client, Kind kind);

  bool done() const;
  /// Only once, when it is done.
  std::optional<Error> take_failure() { return failure_.get(); }

 private:
  std::future<std::optional<Error>> failure_;
  std::jthread thread_;
};

}  // namespace walcat::sink::kafka
