#pragma once

#include <deque>
#include <string>

#include "walcat/change/change.hpp"

namespace walcat::change {

/// Applies a table's masks to its changes.
class Masker {
 public:
  /// The given rows stay as they are. The result's are valid until the next call.
  Change masked(Change change);

 private:
  struct Copy {
    Row row;
    /// One for each masked value.
    std::deque<std::string> buffers;
  };

  static Row* masked(const Row* row, Copy& copy);

  Copy new_;
  Copy old_;
};

}  // namespace walcat::change
