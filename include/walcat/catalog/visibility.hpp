#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "walcat/base/lsn.hpp"

namespace walcat::catalog {

/// A transaction's ID. 0 stands for none. IDs are given out at a transaction's first write, so they
/// do not tell which of two transactions has committed first.
using Xid = std::uint32_t;

/// Xids wrap around, so this is valid only for two xids that are less than 2^31 apart.
constexpr bool precedes(Xid a, Xid b) { return static_cast<std::int32_t>(a - b) < 0; }

/// Whether `xid` is `first` or later, and before `end`. Unlike `precedes`, this is safe for an xmin
/// of any age: a frozen row can seem to be recent, but a recent row can never seem to be old.
constexpr bool is_within(Xid xid, Xid first, Xid end) {
  return xid != 0 && xid - first < end - first;
}

/// A snapshot: which transactions had finished at some instant.
struct Visibility {
  Xid xmin = 0;
  Xid xmax = 0;
  /// The xids in progress. A standby leaves this empty.
  std::vector<Xid> running;

  /// The text is that of a pg_snapshot: "xmin:xmax:running,running", with epochs.
  static Visibility parse(std::string text);

  bool has_finished(Xid xid) const {
    return precedes(xid, xmin) || (precedes(xid, xmax) && std::ranges::count(running, xid) == 0);
  }
};

/// A transaction of the stream.
struct Moment {
  /// The start of the commit record, or of a change if the plugin does not send that LSN in time.
  Lsn lsn;
  Xid xid = 0;
};

/// An instant at which the catalog was read.
struct Look {
  /// The end of WAL just after the read.
  Lsn position;
  Visibility visibility;

  /// Whether the look saw the transaction as committed, and so saw all DDL that preceded it.
  bool follows(const Moment& moment) const {
    return moment.lsn < position && (moment.xid == 0 || visibility.has_finished(moment.xid));
  }
};

}  // namespace walcat::catalog
