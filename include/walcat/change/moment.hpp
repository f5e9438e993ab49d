#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "walcat/base/lsn.hpp"

namespace walcat::change {

/// A transaction's ID. 0 stands for none.
using Xid = std::uint32_t;

/// IDs wrap around, so this holds only for two that are less than 2^31 apart.
constexpr bool precedes(Xid a, Xid b) { return static_cast<std::int32_t>(a - b) < 0; }

/// Which transactions had finished when the catalog was read.
struct Visibility {
  Xid xmin = 0;
  Xid xmax = 0;
  std::vector<Xid> running;

  /// The text is that of a pg_snapshot: "xmin:xmax:running,running", with epochs.
  static Visibility parse(std::string text);

  bool has_finished(Xid xid) const {
    return precedes(xid, xmin) || (precedes(xid, xmax) && std::ranges::count(running, xid) == 0);
  }
};

/// When a change was made. A snapshot's rows have no transaction.
struct Moment {
  Lsn lsn;
  Xid xid = 0;
  /// The stream has shown no sign of DDL since this transaction, which is `xid` or an earlier one.
  Xid no_ddl_since = 0;

  /// The moment without what `no_ddl_since` adds, for DDL that gives no sign in the stream.
  Moment by_itself() const { return {lsn, xid, xid}; }

  /// Whether DDL may have come after the change, given its transaction and the end of WAL when we
  /// saw its effect. IDs are given out at a transaction's first write, and so tell the order only
  /// of transactions that do not overlap.
  bool may_precede(Xid ddl, Lsn seen_at) const {
    if (ddl == 0 || lsn >= seen_at) return false;
    return xid == 0 || !precedes(ddl, xid) || precedes(no_ddl_since, ddl);
  }
};

}  // namespace walcat::change
