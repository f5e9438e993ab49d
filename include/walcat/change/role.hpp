#pragma once

#include <cstdint>

namespace walcat::change {

/// The part that a plugin's message plays in its transaction.
enum class Role : std::uint8_t {
  begin,
  change,
  /// Not part of a transaction, such as a table's description. Such messages differ from connection
  /// to connection, so they are not counted when a replay is skipped.
  metadata,
  /// The last message of a transaction, or one that stands alone. A stream can resume after it.
  end,
};

}  // namespace walcat::change
