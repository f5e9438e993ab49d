#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "walcat/catalog/proofs.hpp"
#include "walcat/source/backfill/copy_plan.hpp"
#include "walcat/source/backfill/reading.hpp"
#include "walcat/source/backfill/settings.hpp"

// The queries of a review, for what the catalog's look does not tell.
namespace walcat::source::backfill {

/// One name under review.
struct Case {
  Name name;
  /// Nothing if no table that is published and wanted has the name.
  std::optional<snapshot::Part> part;
  std::shared_ptr<const catalog::Fingerprint> now;
  /// Null unless the name was the same table's before.
  std::shared_ptr<const catalog::Fingerprint> before;
  /// The inspection adds the part that comes from queries.
  catalog::Evidence evidence;
  bool needs_plan = false;
  /// A sum of its rows can clear it.
  bool has_tally = false;

  // The inspection sets these. It takes the part away if the server does not publish the table.
  /// The table is locked, or has been altered since the look.
  bool must_wait = false;
  std::shared_ptr<const CopyPlan> plan;
  std::optional<std::uint64_t> sum;
};

struct Inspection {
  /// A transaction that has written to a table, and is not visible yet.
  struct Writer {
    catalog::Oid table = 0;
    catalog::Xid xid = 0;
    /// It has not committed, and so has not been streamed.
    bool is_idle = false;
  };

  catalog::Look look;
  std::vector<Case> cases;
  /// As in OverallState.
  catalog::Xid horizon = 0;
  /// An earlier connection may have streamed transactions before they were visible.
  bool wants_writers = false;
  /// As for a BoundReader.
  Lsn passed;

  // The inspection sets these.
  std::vector<Writer> writers;
  /// A standby does not know who writes to which table. All its open transactions are before this
  /// one. It is 0 on a primary.
  catalog::Xid standby_horizon = 0;
  /// As in Bound.
  Lsn position;
};

/// A task for the reading's worker. Throws if the connection fails.
Inspection inspect(Reading& reading, const snapshot::Scope& scope, Inspection inspection);

}  // namespace walcat::source::backfill
