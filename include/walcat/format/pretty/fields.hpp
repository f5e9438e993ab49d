#pragma once

#include <string_view>
#include <vector>

#include "walcat/change/change.hpp"
#include "walcat/format/pretty/line.hpp"

namespace walcat::format::pretty {

/// What a line says after its operation and its table.
struct Details {
  std::vector<Field> fields;
  /// Follows the fields; empty if there is nothing to explain.
  std::string_view remark;
};

/// The key comes first. An update then has what has changed, as far as the server tells.
Details details_of(const change::Change& change);
Details details_of(const change::Message& message);

}  // namespace walcat::format::pretty
