#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "walcat/catalog/visibility.hpp"
#include "walcat/pg/client/connection.hpp"

namespace walcat::source::backfill {

/// Transactions that have to be over before a table is read.
struct Awaited {
  std::vector<catalog::Xid> xids;
  /// All before this one too, unless it is 0.
  catalog::Xid horizon = 0;

  bool empty() const { return xids.empty() && horizon == 0; }
  void add(const Awaited& more) {
    xids.insert(xids.end(), more.xids.begin(), more.xids.end());
    if (more.horizon != 0) horizon = more.horizon;
  }
  /// One that the snapshot does not show as finished, or else 0.
  catalog::Xid unfinished(const catalog::Visibility& visibility) const {
    if (horizon != 0 && catalog::precedes(visibility.xmin, horizon)) return visibility.xmin;
    const auto found =
        std::ranges::find_if(xids, [&](catalog::Xid xid) { return !visibility.has_finished(xid); });
    return found != xids.end() ? *found : 0;
  }

  /// Waits briefly until new snapshots see them as finished. Returns why a read has to wait longer,
  /// or an empty text.
  std::string wait(pg::Connection& connection) const;
};

}  // namespace walcat::source::backfill
