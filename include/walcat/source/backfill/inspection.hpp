#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "walcat/catalog/proofs.hpp"
#include "walcat/source/backfill/copy_plan.hpp"
#include "walcat/source/backfill/reading.hpp"
#include "walcat/source/backfill/settings.hpp"

// The queries that a review (see Reviewer) runs on the tables themselves, beyond the catalog.
namespace walcat::source::backfill {

/// One table name under review.
struct Case {
  Name name;
  /// Nothing if no table that is published and wanted has the name.
  std::optional<snapshot::Part> part;
  std::shared_ptr<const catalog::Fingerprint> now;
  /// The stored fingerprint; null unless the name belonged to the same table before.
  std::shared_ptr<const catalog::Fingerprint> before;
  /// `inspect` adds the evidence that comes from queries.
  catalog::Evidence evidence;
  bool needs_plan = false;
  /// The table has a tally (see Tallies), so a sum of its rows' hashes can prove the copy valid.
  bool has_tally = false;

  // `inspect` sets these. It also resets `part` if the server does not publish the table.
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
    /// The transaction is taken not to have committed, and so not to have been streamed.
    bool is_idle = false;
  };

  catalog::Look look;
  std::vector<Case> cases;
  /// As in OverallState.
  catalog::Xid horizon = 0;
  /// Asks for all `writers`, because an earlier connection may have streamed commits that are not
  /// visible yet.
  bool wants_writers = false;
  /// As for BoundReader::read.
  Lsn passed;

  // `inspect` sets these.
  std::vector<Writer> writers;
  /// This xid follows all open transactions. It is 0 if the `writers` are all that matter, but a
  /// standby cannot tell who writes to which table, and Settings::keeps_old_catalog concerns all.
  catalog::Xid next_xid = 0;
  /// The stream has to get to this bound before the review is applied.
  Bound bound;
};

/// Runs on the worker of `reading`. Throws if the connection fails.
Inspection inspect(Reading& reading, const Settings& settings, Inspection inspection);

}  // namespace walcat::source::backfill
