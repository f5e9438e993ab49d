#pragma once

#include <cstdint>
#include <optional>

#include "walcat/base/error.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/sink/kafka/client.hpp"

namespace walcat::sink::kafka {

enum class TransactionEnd : std::uint8_t { commit, abort };

/// Ends the client's transaction, and returns the failure if there is one. It blocks, and so is a
/// task for a Worker. When the waiter is asked to stop, it gives up within a moment.
std::optional<Error> end_transaction(const Client& client, TransactionEnd end, Waiter& waiter);

}  // namespace walcat::sink::kafka
