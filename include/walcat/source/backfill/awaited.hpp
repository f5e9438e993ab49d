#pragma once

#include <algorithm>
#include <vector>

#include "walcat/change/moment.hpp"

namespace walcat::source::backfill {

/// Transactions that have to be over before a table is read.
struct Awaited {
  std::vector<change::Xid> xids;
  /// All before this one too, unless it is 0.
  change::Xid horizon = 0;

  bool empty() const { return xids.empty() && horizon == 0; }
  void add(const Awaited& more) {
    xids.insert(xids.end(), more.xids.begin(), more.xids.end());
    if (more.horizon != 0) horizon = more.horizon;
  }
  /// One that the snapshot does not show as finished, or else 0.
  change::Xid unfinished(const change::Visibility& visibility) const {
    if (horizon != 0 && change::precedes(visibility.xmin, horizon)) return visibility.xmin;
    const auto found =
        std::ranges::find_if(xids, [&](change::Xid xid) { return !visibility.has_finished(xid); });
    return found != xids.end() ? *found : 0;
  }
};

}  // namespace walcat::source::backfill
